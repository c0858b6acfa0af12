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

// reassign reassigns partition 0 of the topic t or, with no target, cancels its reassignment.
func (f *fixture) reassign(target ...int32) *kafkaerr.Error {
	refusals, err := Reassign(f.Draft, ReassignRequest{Reassignments: []Reassignment{{Partition: first, Target: target, Cancel: target == nil}}})
	require.NoError(f.t, err)
	return refusals[0]
}

// sync has the leader ask for an ISR, and the controller then advance the reassignment.
func (f *fixture) sync(key metadata.TopicIDPartition, isr ...int32) {
	f.alterPartition(f.image.Partition(key).Leader, f.isrChange(key, isr...))
	AdvanceReassignments(f.Draft, []metadata.TopicIDPartition{key})
}

func (f *fixture) showReassignment(key metadata.TopicIDPartition) string {
	p := f.image.Partition(key)
	text := fmt.Sprintf("%v min %d leader %d@%d isr %v", p.Replicas, p.MinISR, p.Leader, p.LeaderEpoch, slices.Sorted(slices.Values(p.ISR)))
	if p.Reassignment != nil {
		text += fmt.Sprintf(" +%v -%v", p.Reassignment.Adding, p.Reassignment.Removing)
	}
	return text
}

func TestReassignmentsCompleteOnlyWhenTheTargetIsSafe(t *testing.T) {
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
			{"reassign", ids(4, 2, 3), "[4 2 3 1] min 2 leader 1@0 isr [1 2 3] +[4] -[1]"},
			{"sync", ids(1, 2, 3, 4), "[4 2 3] min 2 leader 4@1 isr [2 3 4]"},
		}},
		"a new order alone elects nobody": {ids(1, 2), []event{{"reassign", ids(2, 1), "[2 1] min 1 leader 1@0 isr [1 2]"}}},
		"the minimum rises once the new replicas are in": {ids(1), []event{
			{"reassign", ids(1, 2, 3), "[1 2 3] min 1 leader 1@0 isr [1] +[2 3] -[]"},
			{"sync", ids(1, 2), "[1 2 3] min 1 leader 1@0 isr [1 2] +[2 3] -[]"},
			{"sync", ids(1, 2, 3), "[1 2 3] min 2 leader 1@0 isr [1 2 3]"},
		}},
		"the target must meet the minimum": {ids(1, 2, 3), []event{
			{"sync", ids(1), "[1 2 3] min 2 leader 1@0 isr [1]"},
			{"reassign", ids(2, 3, 4), "[2 3 4 1] min 2 leader 1@0 isr [1] +[4] -[1]"},
			{"sync", ids(1, 4), "[2 3 4 1] min 2 leader 1@0 isr [1 4] +[4] -[1]"},
			{"sync", ids(1, 3, 4), "[2 3 4] min 2 leader 3@1 isr [3 4]"},
		}},
		"a lower factor waits for a lagging replica that stays": {ids(1, 2, 3), []event{
			{"sync", ids(1, 3), "[1 2 3] min 2 leader 1@0 isr [1 3]"},
			{"reassign", ids(1, 2), "[1 2 3] min 2 leader 1@0 isr [1 3] +[] -[3]"},
			{"sync", ids(1, 2, 3), "[1 2] min 1 leader 1@1 isr [1 2]"},
		}},
		"a cancellation restores the order and voids what the dropped replica acknowledged": {ids(1, 2, 3), []event{
			{"reassign", ids(4, 3, 2), "[4 3 2 1] min 2 leader 1@0 isr [1 2 3] +[4] -[1]"},
			{"reassign", nil, "[1 2 3] min 2 leader 1@1 isr [1 2 3]"},
		}},
		"a new target replaces the old": {ids(1, 2, 3), []event{
			{"reassign", ids(1, 2, 4), "[1 2 4 3] min 2 leader 1@0 isr [1 2 3] +[4] -[3]"},
			{"reassign", ids(5, 2, 3), "[5 2 3 1] min 2 leader 1@1 isr [1 2 3] +[5] -[1]"},
		}},
		"a cancellation keeps an added replica that the partition relies on": {ids(1, 2, 3), []event{
			{"reassign", ids(1, 4, 5), "[1 4 5 2 3] min 2 leader 1@0 isr [1 2 3] +[4 5] -[2 3]"},
			{"sync", ids(1, 4), "[1 4 5 2 3] min 2 leader 1@0 isr [1 4] +[4 5] -[2 3]"},
			{"reassign", nil, "[1 2 3 4] min 2 leader 1@1 isr [1 4] +[4] -[4]"},
			{"sync", ids(1, 2, 4), "[1 2 3] min 2 leader 1@2 isr [1 2]"},
		}},
	} {
		f := newFixture(t, 5)
		key := f.partitionOn(test.replicas)
		for _, e := range test.events {
			if e.do == "reassign" {
				require.Nil(t, f.reassign(e.ids...), name)
			} else {
				f.sync(key, e.ids...)
			}
			require.Equal(t, e.want, f.showReassignment(key), name)
		}
	}
}

func TestBadReassignmentsAreRefusedAndChangeNothing(t *testing.T) {
	f := newFixture(t, 4)
	f.partitionOn([]int32{1, 2})
	require.NoError(t, f.decommission(4, false))
	before := f.image
	for _, test := range []struct {
		reassignment Reassignment
		want         *kerr.Error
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
		_, err := ExecutePlan(f.Draft, ReassignRequest{Reassignments: []Reassignment{test.reassignment}, KeepFactor: true})
		require.ErrorIs(t, err, test.want, test.reassignment)
		require.Same(t, before, f.image)
	}
}

func TestDeletingATopicWaitsForBrokersThatHeldItBefore(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1, 2})
	require.Nil(t, f.reassign(1))
	require.Nil(t, f.reassign(1, 3))
	_, err := DeleteTopics(f.Draft, []metadata.TopicID{key.Topic})
	require.NoError(t, err)
	require.Equal(t, []int32{1, 2, 3}, f.image.DeletedTopic(key.Topic).Pending)
}

// The model gives each broker a log length. Whoever is in sync gets each write, a dropped replica
// loses its log, and a follower joins with the leader's.
func TestNoSequenceOfReassignmentsAndFailuresLosesACommittedRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(t, 5)
		brokers := rapid.Int32Range(1, 5)
		targets := rapid.SliceOfNDistinct(brokers, 1, 4, rapid.ID)
		key := f.partitionOn(targets.Draw(t, "replicas"))
		logs, committed, last := map[int32]int{}, 0, f.image.Partition(key)
		t.Repeat(map[string]func(*rapid.T){
			"reassign": func(t *rapid.T) { require.Nil(t, f.reassign(targets.Draw(t, "target")...)) },
			"cancel":   func(*rapid.T) { _ = f.reassign() }, // It is refused if there is no reassignment.
			"fence":    func(t *rapid.T) { f.fence(brokers.Draw(t, "broker")) },
			"unfence":  func(t *rapid.T) { f.unfence(brokers.Draw(t, "broker")) },
			"advance":  func(*rapid.T) { AdvanceReassignments(f.Draft, []metadata.TopicIDPartition{key}) },
			"minimum": func(t *rapid.T) {
				require.NoError(t, f.alter(topicResource("t"), fmt.Sprint("min.insync.replicas=", rapid.IntRange(1, 3).Draw(t, "minimum"))))
			},
			"join": func(t *rapid.T) {
				if id := rapid.SampledFrom(last.Replicas).Draw(t, "broker"); last.Leader != metadata.NoBroker && !slices.Contains(last.ISR, id) {
					logs[id] = logs[last.Leader]
					f.alterPartition(last.Leader, f.isrChange(key, append(slices.Clone(last.ISR), id)...))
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
				p := f.image.Partition(key)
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
