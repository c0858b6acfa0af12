package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/settings"
	"github.com/ikada-io/ikada/internal/units"
)

// BrokerSetting is one setting in force on a broker.
type BrokerSetting struct {
	settings.Setting
	Human       *string `json:"human" doc:"The value in human units, such as 7 d."`
	Secret      bool    `json:"secret" doc:"Whether the value is withheld."`
	Description string  `json:"description"`
}

// BrokerSettings lists the settings of a running broker, by name.
func BrokerSettings(ctx context.Context, c *operations.Cluster, id int32) (all []BrokerSetting, _ error) {
	asking, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	inForce, err := settings.Broker(c, id).Read(asking)
	if err != nil && !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		if _, _, missing := lookUp(ctx, c, id); errors.Is(missing, kerr.ResourceNotFound) {
			return nil, missing
		}
		if _, refused := errors.AsType[*kerr.Error](err); !refused {
			err = fmt.Errorf("broker %d does not answer, so its settings are unknown", id)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(inForce)) {
		entry := inForce[name]
		setting := BrokerSetting{Setting: settings.SettingOf(entry), Secret: entry.IsSensitive}
		if entry.Value != nil {
			setting.Human = new(inHumanUnits(name, *entry.Value))
		}
		if entry.Documentation != nil {
			setting.Description = *entry.Documentation
		}
		all = append(all, setting)
	}
	return all, nil
}

// inHumanUnits also knows the rates, which only brokers have as settings.
func inHumanUnits(name, exact string) string {
	rate, err := strconv.ParseInt(exact, 10, 64)
	switch isRate := strings.HasSuffix(name, ".bytes.per.second") || strings.HasSuffix(name, ".throttled.rate"); {
	case !isRate || err != nil || rate <= 0:
		return settings.Human(name, exact)
	case rate == math.MaxInt64:
		return "unlimited"
	}
	return units.FormatSize(rate) + "/s"
}
