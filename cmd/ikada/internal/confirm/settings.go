package confirm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// This file finds the changes of settings that delete records.

// hazard is how a setting can delete records.
type hazard struct {
	// worse reports whether going from one value to another does.
	worse       func(from, to string) bool
	consequence string
}

var (
	shorterRetention = hazard{lowersLimit, "Older records are deleted for good."}
	smallerRetention = hazard{lowersLimit, "The oldest records of a larger partition are deleted for good."}
	newPolicy        = hazard{addsPolicy, "Old records, or all but the last of each key, are deleted for good."}
	soonerCompaction = hazard{lowersLimit, "Compaction deletes replaced records or tombstones sooner."}
)

// hazards has the settings of topics, and the names under which brokers have their defaults.
var hazards = map[string]hazard{
	"retention.ms": shorterRetention, "log.retention.ms": shorterRetention,
	"log.retention.minutes": shorterRetention, "log.retention.hours": shorterRetention,
	"retention.bytes": smallerRetention, "log.retention.bytes": smallerRetention,
	"cleanup.policy": newPolicy, "log.cleanup.policy": newPolicy,
	"delete.retention.ms": soonerCompaction, "log.cleaner.delete.retention.ms": soonerCompaction,
	"min.compaction.lag.ms": soonerCompaction, "log.cleaner.min.compaction.lag.ms": soonerCompaction,

	config.RemoteStorageKey:          {turns("false"), "The records that are only in the object store are deleted for good."},
	"unclean.leader.election.enable": {turns("true"), "A partition without a leader at once elects a replica that may lack acknowledged records."},
}

// lowersLimit takes a negative number for no limit. A value that cannot be read may be anything, so it counts as lower.
func lowersLimit(from, to string) bool {
	limit := func(text string, otherwise int64) int64 {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return otherwise
		} else if number < 0 {
			return math.MaxInt64
		}
		return number
	}
	return limit(to, 0) < limit(from, math.MaxInt64)
}

func addsPolicy(from, to string) bool {
	return to == unknown || slices.ContainsFunc([]string{"delete", "compact"}, func(policy string) bool {
		return strings.Contains(to, policy) && !strings.Contains(from, policy)
	})
}

func turns(value string) func(from, to string) bool {
	return func(from, to string) bool { return from != value && (to == value || to == unknown) }
}

// unknown stands for a value that could not be found out.
const unknown = "an unknown value"

// editsSettings reports whether a config command has anything to change.
func editsSettings(c call) bool {
	return c.cmd.Flags().Changed("unset") || slices.ContainsFunc(c.args, func(arg string) bool { return strings.Contains(arg, "=") })
}

func topicSettingsLoss(ctx context.Context, c call) ([]string, error) {
	if _, err := c.Topic(ctx, c.args[0]); errors.Is(err, kerr.ResourceNotFound) {
		return nil, err
	}
	inForce, _ := c.TopicConfigs(ctx, c.args[0])
	return settingsLoss(c, fmt.Sprintf("topic %q", c.args[0]), inForce, kmsg.ConfigSourceDynamicTopicConfig), nil
}

func brokerSettingsLoss(ctx context.Context, c call) ([]string, error) {
	var inForce []kadm.Config
	if id, err := strconv.ParseInt(c.args[0], 10, 32); err == nil {
		inForce = settingsOf(ctx, c, int32(id))
	}
	return settingsLoss(c, "broker "+c.args[0]+", for each topic that does not override it,", inForce, kmsg.ConfigSourceDynamicBrokerConfig), nil
}

// clusterSettingsLoss compares with every broker, since their files may differ.
func clusterSettingsLoss(ctx context.Context, c call) ([]string, error) {
	const owner = "the cluster, for each topic that does not override it,"
	brokers, err := c.Admin.ListBrokers(ctx)
	if err != nil {
		return settingsLoss(c, owner, nil, kmsg.ConfigSourceDynamicDefaultBrokerConfig), nil
	}
	var losses []string
	for _, id := range brokers.NodeIDs() {
		losses = append(losses, settingsLoss(c, owner, settingsOf(ctx, c, id), kmsg.ConfigSourceDynamicDefaultBrokerConfig)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(losses))), nil
}

// settingsOf is nil if the broker does not give them.
func settingsOf(ctx context.Context, c call, broker int32) []kadm.Config {
	if described, _ := c.Admin.DescribeBrokerConfigs(ctx, broker); len(described) == 1 {
		return described[0].Configs
	}
	return nil
}

// settingsLoss goes through the command's edits. own is the source of the overrides that the command sets and drops.
func settingsLoss(c call, owner string, inForce []kadm.Config, own kmsg.ConfigSource) (losses []string) {
	current := map[string]kadm.Config{}
	for _, setting := range inForce {
		current[setting.Key] = setting
	}
	consider := func(key, to string) {
		from := strings.ToLower(*cmp.Or(current[key].Value, new(unknown)))
		if h, found := hazards[key]; found && h.worse(from, to) {
			losses = append(losses, fmt.Sprintf("%s of %s goes from %s to %s. %s", key, owner, inWords(key, from), inWords(key, to), h.consequence))
		}
	}
	for _, arg := range c.args {
		if key, value, isEdit := strings.Cut(arg, "="); isEdit {
			// The command itself refuses a value whose unit it cannot read.
			if exact, err := settings.Exact(strings.TrimSpace(key), value); err == nil {
				consider(strings.TrimSpace(key), strings.ToLower(strings.TrimSpace(exact)))
			}
		}
	}
	unset, _ := c.cmd.Flags().GetStringSlice("unset")
	for _, key := range unset {
		key = strings.TrimSpace(key)
		if setting, known := current[key]; !known || setting.Source == own {
			consider(key, inherited(setting, own))
		}
	}
	return losses
}

// inherited returns the value that a setting has without its override, in the setting's own unit.
func inherited(setting kadm.Config, own kmsg.ConfigSource) string {
	for _, synonym := range setting.Synonyms {
		if synonym.Source == own || synonym.Value == nil {
			continue
		}
		if number, err := strconv.ParseInt(*synonym.Value, 10, 64); err == nil && number > 0 && unitOf(setting.Key) > 0 && unitOf(synonym.Key) > 0 {
			return strconv.FormatInt(number*unitOf(synonym.Key).Milliseconds()/unitOf(setting.Key).Milliseconds(), 10)
		}
		return strings.ToLower(*synonym.Value)
	}
	return unknown
}

// unitOf is 0 for a setting that is no time.
func unitOf(key string) time.Duration {
	return map[string]time.Duration{".ms": time.Millisecond, ".minutes": time.Minute, ".hours": time.Hour}[path.Ext(key)]
}

// inWords adds a readable form to a time or a size, because a missing zero is the usual slip.
func inWords(key, value string) string {
	const day = 24 * time.Hour
	number, err := strconv.ParseInt(value, 10, 64)
	switch unit := unitOf(key); {
	case err != nil:
		return cmp.Or(value, "nothing")
	case number < 0:
		return value + " (no limit)"
	case unit == 0:
		return fmt.Sprintf("%s (%s)", value, output.Bytes(number))
	case number >= int64(2*day/unit):
		return fmt.Sprintf("%s (%s days)", value, humanize.FtoaWithDigits(float64(number)/float64(day/unit), 1))
	default:
		return fmt.Sprintf("%s (%s)", value, time.Duration(number)*unit)
	}
}
