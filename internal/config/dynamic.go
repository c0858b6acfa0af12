package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// CheckBroker validates the dynamic overrides of one broker, or of the whole cluster, and returns them
// in their normal spelling. It refuses a setting that a running broker cannot change.
func CheckBroker(overrides map[string]string, wholeCluster bool) (map[string]string, error) {
	normalised := make(map[string]string, len(overrides))
	for _, key := range slices.Sorted(maps.Keys(overrides)) {
		row, _ := findRow(key)
		text := strings.TrimSpace(overrides[key])
		switch {
		case row == nil && relevanceOf(key, text) == unknown:
			return nil, kafkaerr.New(kerr.InvalidConfig, "unknown broker setting %s; %s", quote(key), brokerKeyAdvice(key))
		case row == nil:
			return nil, kafkaerr.New(kerr.InvalidConfig, "%s is a Kafka setting that has no effect in Ikada", quote(key))
		case !row.dynamic():
			return nil, kafkaerr.New(kerr.InvalidRequest, "%s cannot change while a broker runs; set it in the broker's file and restart", key)
		case providerPlaceholder.MatchString(text):
			// Resolving it would let a client read the broker's files and environment.
			return nil, kafkaerr.New(kerr.InvalidConfig, "%s cannot be changed to a placeholder, which is resolved only when a broker starts; give the value itself", key)
		case row.readByController() && !wholeCluster:
			return nil, kafkaerr.New(kerr.InvalidConfig, "%s cannot be set for one broker, since the controller applies it; set the cluster's default", key)
		}
		spelling := row.names[slices.IndexFunc(row.names, func(n name) bool { return n.key == key })]
		_, normal, ok := row.read(spelling, text)
		if !ok {
			return nil, kafkaerr.New(kerr.InvalidRequest, "invalid broker setting %s=%s: it must be %s", key, quote(overrides[key]), row.allowed)
		}
		if spelling.unit > 0 { // normal is in another spelling's unit
			normal = text
		}
		normalised[key] = normal
	}
	return normalised, nil
}

func (row *setting) readByController() bool {
	return row.section == sectionBalance || row == minInsyncReplicas.setting || row == uncleanLeaderElection.setting
}

// CheckDynamic refuses overrides that are valid alone, but contradict each other or the static settings.
func (s *Settings) CheckDynamic() error {
	if lowest, highest := minCompactionLag.Get(s), maxCompactionLag.Get(s); lowest > highest {
		return kafkaerr.New(kerr.InvalidConfig, "%s=%d must not be above %s=%d", minCompactionLag.key(), lowest, maxCompactionLag.key(), highest)
	}
	return nil
}

// WithDynamic returns the static settings with the cluster-wide overrides applied, and this broker's
// own on top of those. They replace any earlier dynamic overrides. Only the settings that CheckBroker
// accepts can be overridden.
//
// Where the broker's file admits only listed addresses, a dynamic list that admits none is left out, because no
// client could connect to undo it.
func (s *Settings) WithDynamic(clusterDefaults, broker map[string]string) *Settings {
	next, dynamic := *s, dynamicLayers(clusterDefaults, broker)
	next.layers = slices.Concat(dynamic, s.static)
	if next.evaluate(); !next.admitsClients() {
		for _, l := range dynamic {
			delete(l.values, maxConnectionsOverrides.key())
		}
		next.evaluate()
	}
	return &next
}

func dynamicLayers(clusterDefaults, broker map[string]string) []layer {
	return []layer{
		{source: kmsg.ConfigSourceDynamicBrokerConfig, values: maps.Clone(broker)},
		{source: kmsg.ConfigSourceDynamicDefaultBrokerConfig, values: maps.Clone(clusterDefaults)},
	}
}
