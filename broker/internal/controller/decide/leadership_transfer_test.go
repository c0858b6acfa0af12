package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// newTransferFixture has a partition on the brokers 1 to 3, whose release prepares leadership transfers.
func newTransferFixture(t *testing.T) (*fixture, metadata.TopicIDPartition) {
	f := newFixture(t, 3)
	for broker := range f.image.Brokers() {
		upgraded := *broker
		upgraded.MaxLevel = version.LevelLeadershipTransfer
		f.write(metadata.Record{Broker: &upgraded})
	}
	f.transfers = newTransferState(nil, time.Unix(1000, 0))
	return f, f.partitionOn([]int32{1, 2, 3})
}

func (f *fixture) prepare(key metadata.TopicIDPartition, behind, unresponsive []int32) {
	answer := metadata.PreparedTransfer{Key: key, LeaderEpoch: f.image.Partition(key).LeaderEpoch, Behind: behind}
	f.transfers.prepared = f.transfers.prepared.With([]metadata.PreparedTransfer{answer}, unresponsive, f.transfers.now)
}

func TestALeaderInControlledShutdownIsReplacedByAFollowerThatHasEverything(t *testing.T) {
	for _, test := range []struct {
		behind, unresponsive []int32
		stopping, gone       string
	}{
		{nil, nil, "leader 2@1 isr [2 3] elr []", ""},
		{[]int32{2}, nil, "leader 3@1 isr [3] elr [1]", ""},
		{nil, []int32{2}, "leader 3@1 isr [2 3] elr []", ""},
		{[]int32{3}, []int32{2}, "leader 2@1 isr [2] elr [1]", ""},
		{[]int32{2, 3}, nil, "leader 1@0 isr [1] elr []", "leader -1@1 isr [] elr [1]"},
	} {
		f, key := newTransferFixture(t)
		f.prepare(key, test.behind, test.unresponsive)
		f.stop(1)
		require.Equal(t, test.stopping, f.show(key))
		if f.fence(1); test.gone != "" {
			require.Equal(t, test.gone, f.show(key))
		}
	}
}

func TestPlannedChangesOfLeaderWaitForTheTransferToBePrepared(t *testing.T) {
	ref := TopicPartition{Topic: "t"}
	for name, decide := range map[string]func(*fixture, metadata.TopicIDPartition){
		"election": func(f *fixture, key metadata.TopicIDPartition) {
			refusals, _ := ElectLeaders(f.Draft, ElectionRequest{Partitions: []TopicPartition{ref}})
			if f.image.Partition(key).Leader != 2 {
				require.ErrorIs(t, refusals[0], kerr.PreferredLeaderNotAvailable)
			}
		},
		"return": func(f *fixture, _ metadata.TopicIDPartition) {
			ElectPreferredLeaders(f.Draft, LedByOthers(f.image, map[int32]bool{2: true}))
		},
		"reassign": func(f *fixture, _ metadata.TopicIDPartition) {
			_, _ = Reassign(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, Target: []int32{2, 3}}}})
		},
	} {
		f, key := newTransferFixture(t)
		_, err := ExecutePlan(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, Target: []int32{2, 3, 1}}}})
		require.NoError(t, err)
		leader := func() int32 {
			decide(f, key)
			return f.image.Partition(key).Leader
		}
		require.EqualValues(t, 1, leader(), name)
		require.Equal(t, map[int32][]metadata.LeadershipTransfer{1: {{Key: key, Successors: []int32{2}}}}, f.transfers.wanted, name)
		f.prepare(key, []int32{2}, nil)
		require.EqualValues(t, 1, leader(), "%s: the successor is behind", name)
		f.prepare(key, nil, []int32{2})
		require.EqualValues(t, 1, leader(), "%s: the successor is frozen", name)
		f.prepare(key, nil, nil)
		f.transfers.now = f.transfers.now.Add(transferValidity + 1)
		require.EqualValues(t, 1, leader(), "%s: the answer is too old", name)
		f.prepare(key, []int32{3}, nil)
		require.EqualValues(t, 2, leader(), name)
	}
}

func TestALeaderOfAnOlderReleaseIsReplacedWithoutPreparation(t *testing.T) {
	f := newFixture(t, 3)
	f.transfers = newTransferState(nil, time.Time{})
	key := f.partitionOn([]int32{1, 2, 3})
	_, err := ExecutePlan(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: TopicPartition{Topic: "t"}, Target: []int32{2, 3}}}})
	require.NoError(t, err)
	require.EqualValues(t, 2, f.image.Partition(key).Leader)
	require.Empty(t, f.transfers.wanted)
}
