package isr

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

const maxLag = 30 * time.Second

// scene is a partition of the replicas 1, 2 and 3, led by 1.
type scene struct {
	*Tracker
	now    time.Time
	fenced []int32
}

func newScene(end int64, minISR int32, inSync ...int32) *scene {
	s := &scene{now: time.Unix(1000, 0)}
	p := &metadata.Partition{Replicas: []int32{1, 2, 3}, Leader: 1, ISR: inSync, MinISR: minISR}
	s.Tracker = New(member(1), p, 0, end, s.now)
	s.Stored(end)
	return s
}

func member(broker int32) metadata.ISRMember {
	return metadata.ISRMember{Broker: broker, BrokerEpoch: 7}
}

func (s *scene) write(end int64)             { s.Appended(end, s.now); s.Stored(end) }
func (s *scene) ack(broker int32, end int64) { s.Acknowledged(member(broker), end, s.now) }
func (s *scene) wait(d time.Duration)        { s.now = s.now.Add(d) }

// propose returns the brokers of a new proposal, or nil.
func (s *scene) propose() []int32 {
	if !s.Propose(s.now, maxLag, func(m metadata.ISRMember) bool { return !slices.Contains(s.fenced, m.Broker) }) {
		return nil
	}
	return brokers(s.Proposal())
}

func brokers(change *metadata.ISRChange) (ids []int32) {
	for _, m := range change.Members {
		ids = append(ids, m.Broker)
	}
	return ids
}

func (s *scene) commit(inSync ...int32) {
	p := *s.Partition()
	p.ISR, p.PartitionEpoch = inSync, p.PartitionEpoch+1
	s.Update(&p, s.now)
}

func TestHighWatermarkIsTheLowestEndInSync(t *testing.T) {
	s := newScene(0, 2, 1, 2, 3)
	s.write(10)
	s.ack(2, 10)
	require.Zero(t, s.HighWatermark(), "3 has not been heard from")
	s.ack(3, 4)
	require.EqualValues(t, 4, s.HighWatermark())
	s.Appended(20, s.now)
	s.ack(2, 20)
	s.ack(3, 20)
	require.EqualValues(t, 10, s.HighWatermark(), "the leader's own copy is not flushed")
	s.Stored(20)
	require.EqualValues(t, 20, s.HighWatermark())
}

func TestHighWatermarkStandsStillBelowTheMinimum(t *testing.T) {
	s := newScene(0, 2, 1)
	s.write(10)
	s.ack(2, 10)
	require.Equal(t, []int32{1, 2}, s.propose())
	s.ack(2, 10)
	require.Zero(t, s.HighWatermark(), "a proposal does not meet the minimum")
	s.commit(1, 2)
	require.EqualValues(t, 10, s.HighWatermark())
}

func TestAProposedAdditionCountsUntilThePartitionEpochMoves(t *testing.T) {
	s := newScene(0, 2, 1, 2)
	s.ack(3, 0)
	require.Equal(t, []int32{1, 2, 3}, s.propose())
	s.write(10)
	s.ack(2, 10)
	s.wait(time.Hour)
	require.Nil(t, s.propose(), "one proposal at a time")
	require.Zero(t, s.HighWatermark())
	s.commit(1, 2)
	require.EqualValues(t, 10, s.HighWatermark())
}

func TestAProposedRemovalCountsUntilItIsCommitted(t *testing.T) {
	s := newScene(0, 2, 1, 2, 3)
	s.ack(3, 0)
	s.write(10)
	s.ack(2, 10)
	s.wait(maxLag)
	require.Nil(t, s.propose())
	s.wait(time.Millisecond)
	require.Equal(t, []int32{1, 2}, s.propose())
	s.ack(2, 10)
	require.Zero(t, s.HighWatermark())
	s.commit(1, 2)
	require.EqualValues(t, 10, s.HighWatermark())
}

func TestJoiningNeedsTheEpochStartTheHighWatermarkAndALiveBroker(t *testing.T) {
	s := newScene(10, 2, 1, 2)
	s.ack(3, 9)
	require.Nil(t, s.propose(), "above the stale high watermark, but short of the epoch's start")
	s.write(20)
	s.ack(2, 20)
	s.ack(3, 19)
	require.Nil(t, s.propose())
	s.ack(3, 20)
	s.fenced = []int32{3}
	require.Nil(t, s.propose())
	s.fenced = nil
	require.Equal(t, []int32{1, 2, 3}, s.propose())
	require.Equal(t, member(3), s.Proposal().Members[2])
}

func TestNothingCommitsBeforeEveryMemberReachesTheEpochStart(t *testing.T) {
	s := newScene(10, 2, 1, 2)
	s.ack(2, 9)
	require.Zero(t, s.HighWatermark())
}

func TestProgressIsForgottenWithTheConnection(t *testing.T) {
	s := newScene(0, 2, 1, 2, 3)
	s.write(10)
	s.ack(3, 10)
	s.Forget(3, s.now)
	s.ack(2, 10)
	require.Zero(t, s.HighWatermark())
	s.Acknowledged(metadata.ISRMember{Broker: 3, BrokerEpoch: 6}, 10, s.now)
	require.Zero(t, s.HighWatermark(), "a fetch of an earlier process counts for nothing")
}

func TestIdleAndSlightlyTrailingFollowersStayInSync(t *testing.T) {
	s := newScene(0, 2, 1, 2, 3)
	s.ack(2, 0)
	s.ack(3, 0)
	s.wait(time.Hour)
	require.Nil(t, s.propose())
	for end := int64(5); end < 200; end++ {
		s.write(end)
		s.ack(2, end)
		s.ack(3, end-5)
		s.wait(time.Second)
		require.Nil(t, s.propose())
	}
}

// Whatever the controller makes of proposals, however late, each replica that it may elect
// holds all that is below the high watermark.
func TestEveryElectableReplicaHoldsWhatIsCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScene(0, rapid.Int32Range(1, 3).Draw(t, "minISR"), 1, 2, 3)
		ends := map[int32]int64{1: 0, 2: 0, 3: 0}
		decided, eligible := *s.Partition(), []int32{}
		var sent []metadata.ISRChange
		decide := func(inSync []int32) {
			eligible = append(eligible, decided.ISR...)
			if len(inSync) >= int(decided.MinISR) {
				eligible = nil
			}
			decided.ISR, decided.PartitionEpoch = inSync, decided.PartitionEpoch+1
		}
		follower := rapid.Int32Range(2, 3)
		var before int64
		t.Repeat(map[string]func(*rapid.T){
			"write": func(*rapid.T) { ends[1] += 3; s.write(ends[1]) },
			"fetch": func(t *rapid.T) {
				id := follower.Draw(t, "follower")
				ends[id] = rapid.Int64Range(ends[id], ends[1]).Draw(t, "end")
				s.ack(id, ends[id])
			},
			"disconnect": func(t *rapid.T) { s.Forget(follower.Draw(t, "follower"), s.now) },
			"wait":       func(*rapid.T) { s.wait(maxLag * 2 / 3) },
			"propose": func(*rapid.T) {
				if s.propose() != nil {
					sent = append(sent, *s.Proposal())
				}
			},
			"arrive": func(t *rapid.T) {
				if len(sent) == 0 {
					t.Skip("nothing was sent")
				}
				change := rapid.SampledFrom(sent).Draw(t, "change")
				if change.PartitionEpoch == decided.PartitionEpoch {
					decide(rapid.SampledFrom([][]int32{brokers(&change), decided.ISR}).Draw(t, "verdict"))
				}
			},
			"fence": func(t *rapid.T) {
				id := follower.Draw(t, "follower")
				decide(slices.DeleteFunc(slices.Clone(decided.ISR), func(b int32) bool { return b == id }))
			},
			"learn": func(*rapid.T) { s.Update(new(decided), s.now) },
			"": func(t *rapid.T) {
				require.GreaterOrEqual(t, s.HighWatermark(), before)
				before = s.HighWatermark()
				for _, id := range slices.Concat(decided.ISR, eligible) {
					require.GreaterOrEqual(t, ends[id], s.HighWatermark(), "replica %d", id)
				}
			},
		})
	})
}

func TestAnEndIsFinalOnlyOnceNoElectableReplicaCanHaveMore(t *testing.T) {
	start := func(inSync ...int32) *scene {
		s := newScene(10, 2, inSync...)
		s.highWatermark = 10 // An earlier epoch has committed all that this leader has.
		return s
	}
	require.False(t, start(1).EndIsFinal(), "an eligible replica may have more")
	s := start(1, 2, 3)
	s.ack(2, 10)
	require.False(t, s.EndIsFinal(), "broker 3 may not have truncated yet")
	s.ack(3, 10)
	require.True(t, s.EndIsFinal())
	s.write(11)
	require.False(t, s.EndIsFinal())
	s = start(1, 2)
	s.ack(2, 10)
	require.True(t, s.EndIsFinal(), "a replica that is out of sync does not count")
}
