package config

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxGroupMembers limits the size of a group, whatever the settings allow.
const MaxGroupMembers = 10_000

// DefaultMinISR is what min.insync.replicas is for a partition if it is set nowhere.
func DefaultMinISR(replicas int) int32 {
	if replicas >= 3 {
		return 2
	}
	return 1
}

// Running is what a broker knows once it has joined its cluster, and what some of its settings depend on.
type Running struct {
	ID        int32
	ClusterID string
	// AdvertisedListeners is in the form of advertised.listeners, with the ports that were bound.
	AdvertisedListeners string
	// Brokers is the number that can take new replicas.
	Brokers int
	// DefaultReplicationFactor is that of a topic which is created now without one.
	DefaultReplicationFactor int
}

// DescribeRunning is DescribeBroker with the values that are in effect. Where a setting leaves the choice to the
// broker, as default.replication.factor=-1 does, tools that read it get the number that the broker has chosen.
func (s *Settings) DescribeRunning(r Running) []Entry {
	inEffect := s.valuesInEffect(r)
	entries := slices.DeleteFunc(s.DescribeBroker(), func(e Entry) bool {
		row := byKey[e.Name]
		legacy := slices.Contains([]*setting{legacyHost.setting, legacyPort.setting, legacyAdvertisedHost.setting, legacyAdvertisedPort.setting}, row)
		return s.superseded[row] != nil || legacy && !s.isGiven(row)
	})
	for i := range entries {
		e := &entries[i]
		if value, found := inEffect[byKey[e.Name]]; found {
			e.Value, e.Null = value, false
			if e.Source == kmsg.ConfigSourceDefaultConfig {
				e.Synonyms = []Synonym{{e.Name, value, e.Source}}
			}
		}
	}
	return entries
}

func (s *Settings) valuesInEffect(r Running) map[*setting]string {
	values := s.resolvedValues()
	set := func(row *setting, value any) { values[row] = fmt.Sprint(value) }
	minISR := func(replicas int) int32 {
		if s.isGiven(minInsyncReplicas.setting) {
			return minInsyncReplicas.Get(s)
		}
		return DefaultMinISR(replicas)
	}
	set(brokerID.setting, r.ID)
	set(clusterID.setting, r.ClusterID)
	set(advertisedListeners.setting, r.AdvertisedListeners)
	set(DefaultReplicationFactor.setting, r.DefaultReplicationFactor)
	set(minInsyncReplicas.setting, minISR(r.DefaultReplicationFactor))
	set(numReplicaFetchers.setting, s.ReplicaFetchers())
	set(OffsetsTopicReplicationFactor.setting, min(int(OffsetsTopicReplicationFactor.Get(s)), r.Brokers))
	transactionReplicas := min(int(TransactionsTopicReplicationFactor.Get(s)), r.Brokers)
	set(TransactionsTopicReplicationFactor.setting, transactionReplicas)
	if TransactionsTopicMinISR.Get(s) == 0 {
		set(TransactionsTopicMinISR.setting, minISR(transactionReplicas))
	}
	for _, size := range []Key[int32]{GroupMaxSize, ConsumerGroupMaxSize, ShareGroupMaxSize, StreamsGroupMaxSize} {
		set(size.setting, min(size.Get(s), MaxGroupMembers))
	}
	if authorizer.Get(s) {
		set(authorizer.setting, standardAuthorizer)
	}
	return values
}
