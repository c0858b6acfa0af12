package decide

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

var first = TopicPartition{Topic: "t"}

// reassign reassigns partition 0 of the topic t, or cancels its move for no target.
func (w *fixture) reassign(target ...int32) *kafkaerr.Error {
	refusals, err := Reassign(w.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: first, Target: target, Cancel: target == nil}}})
	require.NoError(w.t, err)
	return refusals[0]
}

// sync has the leader ask for an ISR, and the controller go on with the move.
func (w *fixture) sync(key metadata.TopicIDPartition, isr ...int32) {
	w.alterPartition(w.image.Partition(key).Leader, w.isrChange(key, isr...))
	AdvanceReassignments(w.Draft, []metadata.TopicIDPartition{key})
}

func (w *fixture) showReassignment(key metadata.TopicIDPartition) string {
	p := w.image.Partition(key)
	text := fmt.Sprintf("%v min %d leader %d@%d isr %v", p.Replicas, p.MinISR, p.Leader, p.LeaderEpoch, slices.Sorted(slices.Values(p.ISR)))
	if p.Reassignment != nil {
		text += fmt.Sprintf(" +%v -%v", p.Reassignment.Adding, p.Reassignment.Removing)
	}
	return text
}

func TestMovesCompleteOnlyWhenTheTargetIsSafe(t *testing.T) {
	type event struct {
		do   string
		ids  []int32
		want string
	}
	ids := func(ids ...int32) []int32 { return ids }
	for name, test := range map[string]struct {
		replicas []int32
		events   []event
	}{
		"replacing the leader": {ids(1, 2, 3), []event{
			{"move", ids(4, 2, 3), "[4 2 3 1] min 2 leader 1@0 isr [1 2 3] +[4] -[1]"},
			{"sync", ids(1, 2, 3, 4), "[4 2 3] min 2 leader 4@1 isr [2 3 4]"},
		}},
		"a new order alone elects nobody": {ids(1, 2), []event{{"move", ids(2, 1), "[2 1] min 1 leader 1@0 isr [1 2]"}}},
		"the minimum rises once the new replicas are in": {ids(1), []event{
			{"move", ids(1, 2, 3), "[1 2 3] min 1 leader 1@0 isr [1] +[2 3] -[]"},
			{"sync", ids(1, 2), "[1 2 3] min 1 leader 1@0 isr [1 2] +[2 3] -[]"},
			{"sync", ids(1, 2, 3), "[1 2 3] min 2 leader 1@0 isr [1 2 3]"},
		}},
		"the target must meet the minimum": {ids(1, 2, 3), []event{
			{"sync", ids(1), "[1 2 3] min 2 leader 1@0 isr [1]"},
			{"move", ids(2, 3, 4), "[2 3 4 1] min 2 leader 1@0 isr [1] +[4] -[1]"},
			{"sync", ids(1, 4), "[2 3 4 1] min 2 leader 1@0 isr [1 4] +[4] -[1]"},
			{"sync", ids(1, 3, 4), "[2 3 4] min 2 leader 3@1 isr [3 4]"},
		}},
		"a lower factor waits for a lagging replica that stays": {ids(1, 2, 3), []event{
			{"sync", ids(1, 3), "[1 2 3] min 2 leader 1@0 isr [1 3]"},
			{"move", ids(1, 2), "[1 2 3] min 2 leader 1@0 isr [1 3] +[] -[3]"},
			{"sync", ids(1, 2, 3), "[1 2] min 1 leader 1@1 isr [1 2]"},
		}},
		"a cancellation restores the order and voids what the dropped replica acknowledged": {ids(1, 2, 3), []event{
			{"move", ids(4, 3, 2), "[4 3 2 1] min 2 leader 1@0 isr [1 2 3] +[4] -[1]"},
			{"move", nil, "[1 2 3] min 2 leader 1@1 isr [1 2 3]"},
		}},
		"a new target replaces the old": {ids(1, 2, 3), []event{
			{"move", ids(1, 2, 4), "[1 2 4 3] min 2 leader 1@0 isr [1 2 3] +[4] -[3]"},
			{"move", ids(5, 2, 3), "[5 2 3 1] min 2 leader 1@1 isr [1 2 3] +[5] -[1]"},
		}},
		"a cancellation keeps an added replica that the partition relies on": {ids(1, 2, 3), []event{
			{"move", ids(1, 4, 5), "[1 4 5 2 3] min 2 leader 1@0 isr [1 2 3] +[4 5] -[2 3]"},
			{"sync", ids(1, 4), "[1 4 5 2 3] min 2 leader 1@0 isr [1 4] +[4 5] -[2 3]"},
			{"move", nil, "[1 2 3 4] min 2 leader 1@1 isr [1 4] +[4] -[4]"},
			{"sync", ids(1, 2, 4), "[1 2 3] min 2 leader 1@2 isr [1 2]"},
		}},
	} {
		w := newFixture(t, 5)
		key := w.partitionOn(test.replicas)
		for _, e := range test.events {
			if e.do == "move" {
				require.Nil(t, w.reassign(e.ids...), name)
			} else {
				w.sync(key, e.ids...)
			}
			require.Equal(t, e.want, w.showReassignment(key), name)
		}
	}
}

func TestBadMovesAreRefusedAndChangeNothing(t *testing.T) {
	w := newFixture(t, 4)
	w.partitionOn([]int32{1, 2})
	require.NoError(t, w.decommission(4, false))
	before := w.image
	for _, test := range []struct {
		move Reassignment
		want *kerr.Error
	}{
		{Reassignment{Partition: TopicPartition{"missing", 0}, Target: []int32{1}}, kerr.UnknownTopicOrPartition},
		{Reassignment{Partition: TopicPartition{"t", 1}, Target: []int32{1}}, kerr.UnknownTopicOrPartition},
		{Reassignment{Partition: first}, kerr.InvalidReplicaAssignment},
		{Reassignment{Partition: first, Target: []int32{1, 1}}, kerr.InvalidReplicaAssignment},
		{Reassignment{Partition: first, Target: []int32{1, 9}}, kerr.InvalidReplicaAssignment},
		{Reassignment{Partition: first, Target: []int32{1, 4}}, kerr.InvalidReplicaAssignment},
		{Reassignment{Partition: first, Target: []int32{1, 2, 3}}, kerr.InvalidReplicationFactor},
		{Reassignment{Partition: first, Cancel: true}, kerr.NoReassignmentInProgress},
		{Reassignment{Partition: first, From: []int32{2, 3}, Target: []int32{1, 3}}, kerr.ReassignmentInProgress},
	} {
		_, err := ExecutePlan(w.Draft, ReassignRequest{Reassignments: []Reassignment{test.move}, KeepFactor: true})
		require.ErrorIs(t, err, test.want, test.move)
		require.Same(t, before, w.image)
	}
}

func TestDeletingATopicWaitsForBrokersThatHeldItBefore(t *testing.T) {
	w := newFixture(t, 3)
	key := w.partitionOn([]int32{1, 2})
	require.Nil(t, w.reassign(1))
	require.Nil(t, w.reassign(1, 3))
	_, err := DeleteTopics(w.Draft, []metadata.TopicID{key.Topic})
	require.NoError(t, err)
	require.Equal(t, []int32{1, 2, 3}, w.image.DeletedTopic(key.Topic).Pending)
}

// The model gives each broker a log length. Whoever is in sync gets each write, a dropped replica
// loses its log, and a follower joins with the leader's.
func TestNoSequenceOfMovesAndFailuresLosesACommittedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newFixture(t, 5)
		brokers := rapid.Int32Range(1, 5)
		targets := rapid.SliceOfNDistinct(brokers, 1, 4, rapid.ID)
		key := w.partitionOn(targets.Draw(t, "replicas"))
		logs, committed, last := map[int32]int{}, 0, w.image.Partition(key)
		t.Repeat(map[string]func(*rapid.T){
			"move":    func(t *rapid.T) { require.Nil(t, w.reassign(targets.Draw(t, "target")...)) },
			"cancel":  func(*rapid.T) { _ = w.reassign() }, // refused if nothing moves
			"fence":   func(t *rapid.T) { w.fence(brokers.Draw(t, "broker")) },
			"unfence": func(t *rapid.T) { w.unfence(brokers.Draw(t, "broker")) },
			"advance": func(*rapid.T) { AdvanceReassignments(w.Draft, []metadata.TopicIDPartition{key}) },
			"minimum": func(t *rapid.T) {
				require.NoError(t, w.alter(topicResource("t"), fmt.Sprint("min.insync.replicas=", rapid.IntRange(1, 3).Draw(t, "minimum"))))
			},
			"join": func(t *rapid.T) {
				if id := rapid.SampledFrom(last.Replicas).Draw(t, "broker"); last.Leader != metadata.NoBroker && !slices.Contains(last.ISR, id) {
					logs[id] = logs[last.Leader]
					w.alterPartition(last.Leader, w.isrChange(key, append(slices.Clone(last.ISR), id)...))
				}
			},
			"write": func(*rapid.T) {
				if len(last.ISR) >= int(last.MinISR) {
					committed++
					for _, id := range last.ISR {
						logs[id] = committed
					}
				}
			},
			"": func(t *rapid.T) {
				p := w.image.Partition(key)
				for _, id := range except(last.Replicas, p.Replicas) {
					delete(logs, id)
					require.Greater(t, p.LeaderEpoch, last.LeaderEpoch)
					require.Contains(t, p.RemovedReplicas, id)
				}
				last = p
				require.Empty(t, except(slices.Concat(p.ISR, p.ELR), p.Replicas))
				require.LessOrEqual(t, int(p.MinISR), len(p.OriginalReplicas()))
				require.True(t, p.Leader == metadata.NoBroker && len(p.ISR) == 0 || slices.Contains(p.ISR, p.Leader))
				require.True(t, slices.ContainsFunc(p.Replicas, func(id int32) bool { return logs[id] == committed }))
				for _, id := range slices.Concat(p.ISR, p.ELR) {
					require.Equal(t, committed, logs[id])
				}
			},
		})
	})
}
