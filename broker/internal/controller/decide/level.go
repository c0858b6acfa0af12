package decide

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// RaiseLevel raises the cluster level, provided that every registered broker supports it and no topic is in
// its way, and returns the level in force. A level of 0 asks for the highest that any broker supports.
//
// ownMax is the highest level that the controller's own binary supports. It is checked separately,
// because the controller's registration may still be that of an earlier process with a newer binary.
func RaiseLevel(d *Draft, level, ownMax int32) (int32, error) {
	cluster := d.image.Cluster()
	highest := cluster.Level
	for broker := range d.image.Brokers() {
		highest = max(highest, broker.MaxLevel)
	}
	switch level = cmp.Or(level, highest); {
	case level == cluster.Level:
		return level, nil
	case level < cluster.Level:
		return 0, kafkaerr.New(kerr.InvalidUpdateVersion, "the cluster is at level %d, and a level is never lowered", cluster.Level)
	}
	var behind []string
	for broker := range d.image.Brokers() {
		if broker.MaxLevel < level {
			behind = append(behind, fmt.Sprintf("broker %d (%s, build %.100q) supports only up to level %d", broker.ID, broker.State, broker.Build, broker.MaxLevel))
		}
	}
	if behind == nil && ownMax < level {
		behind = append(behind, fmt.Sprintf("the controller has restarted with a binary that supports only up to level %d", ownMax))
	}
	if behind != nil {
		return 0, kafkaerr.New(kerr.InvalidUpdateVersion, "cannot raise the level to %d: %s; start each with a newer binary, or remove it", level, strings.Join(behind, ", "))
	}
	if err := checkAuditNameIsFree(d.image, level); err != nil {
		return 0, err
	}
	cluster.Level = level
	d.write(metadata.Record{Cluster: &cluster})
	return level, nil
}

// RequireLevel returns an error that names the feature, unless the cluster has reached the level.
func RequireLevel(image *metadata.Image, level int32, feature string) error {
	if inForce := image.Cluster().Level; inForce < level {
		return kafkaerr.New(kerr.UnsupportedVersion, "%s", version.Refusal(feature, level, inForce))
	}
	return nil
}
