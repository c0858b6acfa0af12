package decide

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func TestRegisteringIsSafeToRepeatAndToDelay(t *testing.T) {
	f := newFixture(t, 1)
	delayed, latest := f.request(1, nodeOf(1)), f.request(1, nodeOf(1))
	registered := f.register(latest)
	require.Equal(t, metadata.Fenced, registered.State)
	require.Equal(t, registered, f.register(latest))
	_, err := Register(f.Draft, delayed)
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
}

func TestBrokerIDsAreAssignedAndKept(t *testing.T) {
	f := newFixture(t, 0)
	require.EqualValues(t, 1, f.register(f.request(metadata.NoBroker, "a")).ID)
	f.register(f.request(7, "b"))
	require.EqualValues(t, 8, f.register(f.request(metadata.NoBroker, "c")).ID)
	require.EqualValues(t, 1, f.register(f.request(metadata.NoBroker, "a")).ID)
	f.register(f.request(math.MaxInt32, "d"))
	require.EqualValues(t, 2, f.register(f.request(metadata.NoBroker, "e")).ID)
	_, err := Register(f.Draft, f.request(9, "a"))
	require.ErrorContains(t, err, "belongs to broker 1")
}

func TestABrokerIDPassesOnlyFromAFencedHolderWhoseSessionHasExpired(t *testing.T) {
	f := newFixture(t, 1)
	key := f.partitionOn([]int32{1})
	newcomer := f.request(1, "wiped")
	newcomer.Registration.CleanEpoch, newcomer.Registration.FlushedAll = f.process(1).Epoch, []metadata.TopicIDPartition{key}
	refused := func() {
		_, err := Register(f.Draft, newcomer)
		require.ErrorIs(t, err, kerr.DuplicateBrokerRegistration)
	}
	f.expired[nodeOf(1)] = true
	refused()
	f.expired[nodeOf(1)] = false
	f.fence(1)
	refused()
	f.expired[nodeOf(1)] = true
	require.Greater(t, f.register(newcomer).Epoch, newcomer.Registration.CleanEpoch)
	require.Empty(t, f.image.Partition(key).ELR, "another node's marker proves nothing")
}

func TestABinaryOutsideTheLevelIsRefused(t *testing.T) {
	f := newFixture(t, 0)
	f.write(metadata.Record{Cluster: &metadata.Cluster{Level: 2}})
	_, err := Register(f.Draft, f.request(1, "a"))
	require.ErrorContains(t, err, "the cluster is at level 2")
}

func TestTheClusterWaitsForItsInitialBrokers(t *testing.T) {
	f := newFixture(t, 0)
	f.write(metadata.Record{Cluster: &metadata.Cluster{Level: 1, InitialBrokers: 2}})
	f.restart(1, false)
	f.restart(1, false)
	require.EqualValues(t, 2, f.image.Cluster().InitialBrokers)
	f.restart(2, false)
	require.Zero(t, f.image.Cluster().InitialBrokers)
}

func TestProducerIDBlocksDoNotOverlap(t *testing.T) {
	f := newFixture(t, 2)
	first, err := AllocateProducerIDs(f.Draft, f.process(1))
	require.NoError(t, err)
	second, err := AllocateProducerIDs(f.Draft, f.process(2))
	require.NoError(t, err)
	require.Equal(t, first.First+int64(first.Count), second.First)
}

func TestTheDelayedRequestOfADeadNewNodeReplacesNobody(t *testing.T) {
	f := newFixtureAt(t, 3, 1)
	delayed := f.request(1, "wiped again")
	f.replace(1)
	holder := f.image.Broker(1).Node
	f.fence(1)
	f.expired[holder] = true
	_, err := Register(f.Draft, delayed)
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
	require.Equal(t, holder, f.image.Broker(1).Node)
}
