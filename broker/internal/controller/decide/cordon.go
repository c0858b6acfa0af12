package decide

import (
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// checkCordon validates a new value of cordoned.log.dirs among a broker's overrides, against the log
// directories that the broker has reported (KIP-1066).
func checkCordon(image *metadata.Image, resource metadata.Resource, overrides map[string]string) error {
	const key = config.CordonedLogDirsKey
	value, isSet := overrides[key]
	before, wasSet := image.Overrides(resource)[key]
	if !isSet || wasSet && value == before {
		return nil
	}
	if resource == clusterDefaults {
		return kafkaerr.New(kerr.InvalidConfig, "%s cannot be set for the whole cluster, since it names one broker's directories", key)
	}
	if err := RequireLevel(image, version.LevelLogDirs, "cordoned log directories"); err != nil {
		return err
	}
	id, _ := strconv.ParseInt(resource.Name, 10, 32) // checkResource has found the broker.
	var paths []string
	for _, dir := range image.Broker(int32(id)).LogDirs {
		paths = append(paths, dir.Path)
	}
	if len(paths) == 0 {
		return kafkaerr.New(kerr.InvalidRequest, "broker %d has not reported its log directories yet; try again once it is running", id)
	}
	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
	if err := config.CheckCordoned(split(value), paths, split(before)); err != nil {
		return kafkaerr.New(kerr.InvalidRequest, "invalid setting %s for broker %d: %v", key, id, err)
	}
	return nil
}
