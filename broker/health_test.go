package broker

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestReadinessWaitsForTheReplicasThatAMovingPartitionReliesOn(t *testing.T) {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Partition: &metadata.Partition{
		Replicas: []int32{1, 2, 4, 3}, Leader: 1, ISR: []int32{1}, MinISR: 2,
		Reassignment: &metadata.Reassignment{Original: []int32{1, 2, 3}, Adding: []int32{4}, Removing: []int32{3}},
	}}})
	for id, ready := range map[int32]bool{1: true, 2: false, 3: false, 4: true} {
		require.Equal(t, ready, outOfSync(image, id) == "", "broker %d", id)
	}
}
