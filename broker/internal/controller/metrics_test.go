package controller

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestAnElectionIsUncleanOnlyIfNoEligibleReplicaWasOnline(t *testing.T) {
	key := metadata.TopicIDPartition{Topic: metadata.TopicID{1}}
	for eligible, unclean := range map[metadata.BrokerState]int{metadata.Live: 0, metadata.Fenced: 1} {
		before, _ := metadata.NewImage().Apply(1, []metadata.Record{
			{Broker: &metadata.Broker{ID: 1, Node: "a", State: metadata.Live}},
			{Broker: &metadata.Broker{ID: 2, Node: "b", State: eligible}},
			{Topic: &metadata.Topic{ID: key.Topic, Name: "t", PartitionCount: 1}},
			{Partition: &metadata.Partition{Key: key, Replicas: []int32{1, 2}, Leader: metadata.NoBroker, ELR: []int32{2}, CrashedELR: []int32{2}, MinISR: 1}},
		})
		elected := metadata.Record{Partition: &metadata.Partition{Key: key, Replicas: []int32{1, 2}, Leader: 1, ISR: []int32{1}, MinISR: 1}}
		require.Len(t, new(Metrics).add(before, []metadata.Record{elected}), unclean)
	}
}
