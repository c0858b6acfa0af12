package decide

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestABrokerThatARecoveryWaitsForCannotBeDecommissioned(t *testing.T) {
	f := newFixtureAt(t, version.MaxLevel, 3)
	key := f.partitionOn([]int32{1})
	f.recovering(key)
	err := f.decommission(3, false)
	require.ErrorIs(t, err, kerr.PolicyViolation, "it has no replica, so it would be removed at once")
	require.ErrorContains(t, err, "broker 3 may hold the longest log of t-0")

	f.restartWithoutDir(3, math.MaxUint64)
	require.True(t, f.reportLogs(3))
	require.ErrorIs(t, f.decommission(3, false), kerr.PolicyViolation, "the log may be in the missing directory")

	f.restart(3, true)
	require.NoError(t, f.decommission(3, false), "it has shown that it has no log")
}

func TestABrokerThatNoPartitionWaitsForAfterARecoveryCanBeDecommissioned(t *testing.T) {
	f := newFixtureAt(t, version.MaxLevel, 3)
	key := f.partitionOn([]int32{1})
	f.recovering(key)
	f.unfence(1)
	queries := LogEndQueries{key: f.query(key, map[int32]metadata.LogEnd{1: {}})[0]}
	refusals, err := ElectLeaders(f.Draft, ElectionRequest{Partitions: []TopicPartition{{Topic: "t"}}, Unclean: true, Queries: queries})
	require.NoError(t, err)
	require.Nil(t, refusals[0])
	require.NoError(t, f.decommission(3, false))
}

func TestAnEligibleReplicaOnAFailedDiskDoesNotExcuseARemoval(t *testing.T) {
	f := newFixtureAt(t, version.MaxLevel, 3)
	key := f.partitionOn([]int32{1, 2, 3})
	f.fence(3)
	f.kill(2)
	f.reportOffline(1, key)
	require.Equal(t, []int32{1, 2}, f.image.Partition(key).ELR)
	require.ErrorContains(t, f.remove(2, false), "broker 2 may hold records that no other has")
	require.NoError(t, f.remove(2, true))
}
