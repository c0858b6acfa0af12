package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// newTransferFixture has a partition on the brokers 1 to 3, which are of a release that prepares handovers.
func newTransferFixture(t *testing.T) (*fixture, metadata.TopicIDPartition) {
	w := newFixture(t, 3)
	for broker := range w.image.Brokers() {
		upgraded := *broker
		upgraded.MaxLevel = version.LevelLeadershipTransfer
		w.write(metadata.Record{Broker: &upgraded})
	}
	w.transfers = newTransferState(nil, time.Unix(1000, 0))
	return w, w.partitionOn([]int32{1, 2, 3})
}

func (w *fixture) prepare(key metadata.TopicIDPartition, lacking, silent []int32) {
	answer := metadata.PreparedTransfer{Key: key, LeaderEpoch: w.image.Partition(key).LeaderEpoch, Behind: lacking}
	w.transfers.prepared = w.transfers.prepared.With([]metadata.PreparedTransfer{answer}, silent, w.transfers.now)
}

func TestAStoppingLeaderIsReplacedByAFollowerThatHasEverything(t *testing.T) {
	for _, test := range []struct {
		lacking, silent []int32
		stopping, gone  string
	}{
		{nil, nil, "leader 2@1 isr [2 3] eligible []", ""},
		{[]int32{2}, nil, "leader 3@1 isr [3] eligible [1]", ""},
		{nil, []int32{2}, "leader 3@1 isr [2 3] eligible []", ""},
		{[]int32{3}, []int32{2}, "leader 2@1 isr [2] eligible [1]", ""},
		{[]int32{2, 3}, nil, "leader 1@0 isr [1] eligible []", "leader -1@1 isr [] eligible [1]"},
	} {
		w, key := newTransferFixture(t)
		w.prepare(key, test.lacking, test.silent)
		w.stop(1)
		require.Equal(t, test.stopping, w.show(key))
		if w.fence(1); test.gone != "" {
			require.Equal(t, test.gone, w.show(key))
		}
	}
}

func TestPlannedChangesOfLeaderWaitForTheHandover(t *testing.T) {
	ref := TopicPartition{Topic: "t"}
	for name, decide := range map[string]func(*fixture, metadata.TopicIDPartition){
		"election": func(w *fixture, key metadata.TopicIDPartition) {
			refusals, _ := ElectLeaders(w.Draft, ElectionRequest{Partitions: []TopicPartition{ref}})
			if w.image.Partition(key).Leader != 2 {
				require.ErrorIs(t, refusals[0], kerr.PreferredLeaderNotAvailable)
			}
		},
		"return": func(w *fixture, _ metadata.TopicIDPartition) { ElectPreferredLeaders(w.Draft, map[int32]bool{2: true}) },
		"move": func(w *fixture, _ metadata.TopicIDPartition) {
			_, _ = Reassign(w.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, Target: []int32{2, 3}}}})
		},
	} {
		w, key := newTransferFixture(t)
		_, err := ExecutePlan(w.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: ref, Target: []int32{2, 3, 1}}}})
		require.NoError(t, err)
		leader := func() int32 {
			decide(w, key)
			return w.image.Partition(key).Leader
		}
		require.EqualValues(t, 1, leader(), name)
		require.Equal(t, map[int32][]metadata.LeadershipTransfer{1: {{Key: key, Successors: []int32{2}}}}, w.transfers.wanted, name)
		w.prepare(key, []int32{2}, nil)
		require.EqualValues(t, 1, leader(), "%s: the successor is behind", name)
		w.prepare(key, nil, []int32{2})
		require.EqualValues(t, 1, leader(), "%s: the successor is frozen", name)
		w.prepare(key, nil, nil)
		w.transfers.now = w.transfers.now.Add(transferValidity + 1)
		require.EqualValues(t, 1, leader(), "%s: the answer is too old", name)
		w.prepare(key, []int32{3}, nil)
		require.EqualValues(t, 2, leader(), name)
	}
}

func TestALeaderOfAnOlderReleaseIsReplacedWithoutAHandover(t *testing.T) {
	w := newFixture(t, 3)
	w.transfers = newTransferState(nil, time.Time{})
	key := w.partitionOn([]int32{1, 2, 3})
	_, err := ExecutePlan(w.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: TopicPartition{Topic: "t"}, Target: []int32{2, 3}}}})
	require.NoError(t, err)
	require.EqualValues(t, 2, w.image.Partition(key).Leader)
	require.Empty(t, w.transfers.wanted)
}
