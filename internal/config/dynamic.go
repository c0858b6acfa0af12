package config

import (
	"maps"
	"net/netip"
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

// CheckReachable refuses overrides under which no client could connect to a broker, not even one to undo them.
// It counts on no broker's file, since the controller knows only its own. WithDynamic covers what a file adds.
func CheckReachable(clusterDefaults, broker map[string]string) error {
	s := Settings{layers: dynamicLayers(clusterDefaults, broker)}
	if s.evaluate(); !s.admitsClients() {
		return kafkaerr.New(kerr.InvalidRequest, "%s=0 would keep every client out; give some address a limit above 0 in %s, as a dynamic setting too",
			MaxConnectionsPerIP.key(), MaxConnectionsOverrides.key())
	}
	return nil
}

// MaxConnectionsFrom is max.connections.per.ip, or the override for this address.
func (s *Settings) MaxConnectionsFrom(address netip.Addr) int32 {
	for _, override := range MaxConnectionsOverrides.Get(s) {
		if override.Address == address {
			return override.Limit
		}
	}
	return MaxConnectionsPerIP.Get(s)
}

// admitsClients reports whether any address may connect.
func (s *Settings) admitsClients() bool {
	admits := func(override AddressLimit) bool { return override.Limit > 0 }
	return MaxConnectionsPerIP.Get(s) > 0 || slices.ContainsFunc(MaxConnectionsOverrides.Get(s), admits)
}

// readOverride parses the override of a topic or a group, which owner names for the messages.
func (row *setting) readOverride(owner, key, text string) (value any, normal string, err error) {
	value, normal, ok := row.parse(strings.TrimSpace(text))
	switch {
	case !ok:
		return nil, "", kafkaerr.New(kerr.InvalidConfig, "invalid %s setting %s=%s: it must be %s", owner, key, quote(text), row.allowed)
	case row.section == sectionGroupFixed && normal != row.fallback:
		return nil, "", kafkaerr.New(kerr.InvalidConfig, "%s setting %s=%s cannot be honoured: %s, so it must be %q", owner, key, quote(text), row.doc, row.fallback)
	}
	return value, normal, nil
}

// Inherited is the value of a list setting where it is not overridden. It refuses a setting that is no list.
func (s *Settings) Inherited(scope Scope, key string) (string, error) {
	row := scope.rows()[key]
	if row == nil || row.wireType != kmsg.ConfigTypeList {
		return "", kafkaerr.New(kerr.InvalidConfig, "%s is not a list setting, so items cannot be appended to it or subtracted", quote(key))
	}
	return s.describe(row).Value, nil
}

// NormalItem returns an item of a list setting in the spelling in which it is stored. So two items are the same
// exactly if the setting takes them to be, whether or not it minds their case.
func NormalItem(scope Scope, key, item string) string {
	item = strings.TrimSpace(item)
	if row := scope.rows()[key]; row != nil {
		if _, normal, ok := row.parse(item); ok {
			return normal
		}
	}
	return item
}
