package decide

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func TestRegisteringIsSafeToRepeatAndToDelay(t *testing.T) {
	w := newFixture(t, 1)
	delayed, latest := w.request(1, nodeOf(1)), w.request(1, nodeOf(1))
	registered := w.register(latest)
	require.Equal(t, metadata.Fenced, registered.State)
	require.Equal(t, registered, w.register(latest))
	_, err := Register(w.Draft, delayed)
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
}

func TestBrokerIDsAreAssignedAndKept(t *testing.T) {
	w := newFixture(t, 0)
	require.EqualValues(t, 1, w.register(w.request(metadata.NoBroker, "a")).ID)
	w.register(w.request(7, "b"))
	require.EqualValues(t, 8, w.register(w.request(metadata.NoBroker, "c")).ID)
	require.EqualValues(t, 1, w.register(w.request(metadata.NoBroker, "a")).ID)
	w.register(w.request(math.MaxInt32, "d"))
	require.EqualValues(t, 2, w.register(w.request(metadata.NoBroker, "e")).ID)
	_, err := Register(w.Draft, w.request(9, "a"))
	require.ErrorContains(t, err, "belongs to broker 1")
}

func TestABrokerIDPassesOnlyFromAFencedAbsentHolder(t *testing.T) {
	w := newFixture(t, 1)
	key := w.partitionOn([]int32{1})
	newcomer := w.request(1, "wiped")
	newcomer.Registration.CleanEpoch, newcomer.Registration.FlushedAll = w.process(1).Epoch, []metadata.TopicIDPartition{key}
	refused := func() {
		_, err := Register(w.Draft, newcomer)
		require.ErrorIs(t, err, kerr.DuplicateBrokerRegistration)
	}
	w.expired[nodeOf(1)] = true
	refused()
	w.expired[nodeOf(1)] = false
	w.fence(1)
	refused()
	w.expired[nodeOf(1)] = true
	require.Greater(t, w.register(newcomer).Epoch, newcomer.Registration.CleanEpoch)
	require.Empty(t, w.image.Partition(key).ELR, "another node's marker proves nothing")
}

func TestABinaryOutsideTheLevelIsRefused(t *testing.T) {
	w := newFixture(t, 0)
	w.write(metadata.Record{Cluster: &metadata.Cluster{Level: 2}})
	_, err := Register(w.Draft, w.request(1, "a"))
	require.ErrorContains(t, err, "the cluster is at level 2")
}

func TestFoundersAreCounted(t *testing.T) {
	w := newFixture(t, 0)
	w.write(metadata.Record{Cluster: &metadata.Cluster{Level: 1, InitialBrokers: 2}})
	w.restart(1, false)
	w.restart(1, false)
	require.EqualValues(t, 2, w.image.Cluster().InitialBrokers)
	w.restart(2, false)
	require.Zero(t, w.image.Cluster().InitialBrokers)
}

func TestProducerIDBlocksDoNotOverlap(t *testing.T) {
	w := newFixture(t, 2)
	first, err := AllocateProducerIDs(w.Draft, w.process(1))
	require.NoError(t, err)
	second, err := AllocateProducerIDs(w.Draft, w.process(2))
	require.NoError(t, err)
	require.Equal(t, first.First+int64(first.Count), second.First)
}

func TestTheDelayedRequestOfADeadNewcomerReplacesNobody(t *testing.T) {
	w := newFixtureAt(t, 3, 1)
	delayed := w.request(1, "wiped again")
	w.replace(1)
	holder := w.image.Broker(1).Node
	w.fence(1)
	w.expired[holder] = true
	_, err := Register(w.Draft, delayed)
	require.ErrorIs(t, err, kerr.StaleBrokerEpoch)
	require.Equal(t, holder, w.image.Broker(1).Node)
}
