package laghistory

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// rig is broker 1 of three, which lead the partitions in turn. Every partition has the same log.
type rig struct {
	*Service
	image  *metadata.Image
	groups []group.Positions

	mu         sync.Mutex
	start, end int64
	// gapFrom and gapTo bound the offsets that hold no record.
	gapFrom, gapTo  int64
	down            bool
	calls, searched int
}

func newRig(level int32, topics int, partitions int32) *rig {
	records := []metadata.Record{{Cluster: &metadata.Cluster{Level: level}}}
	for id := range int32(3) {
		records = append(records, metadata.Record{Broker: &metadata.Broker{ID: id + 1}})
	}
	for i := range topics {
		id := metadata.TopicID{1, byte(i), byte(i >> 8)}
		records = append(records, metadata.Record{Topic: &metadata.Topic{ID: id, Name: fmt.Sprint("t", i), PartitionCount: partitions}})
		for index := range partitions {
			key, leader := metadata.TopicIDPartition{Topic: id, Partition: index}, index%3+1
			records = append(records, metadata.Record{Partition: &metadata.Partition{Key: key, Leader: leader, Replicas: []int32{leader}, ISR: []int32{leader}}})
		}
	}
	r := new(rig)
	r.image, _ = metadata.NewImage().Apply(1, records)
	r.Service = New(Options{
		Self: 1, Image: func() *metadata.Image { return r.image }, Positions: func(context.Context) []group.Positions { return r.groups },
		Answer: r.answer, Call: r.call,
	})
	return r
}

func (r *rig) answer(_ context.Context, request PeerRequest) (reply PeerReply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls, r.searched = r.calls+1, r.searched+len(request.Searches)
	for _, topic := range request.Topics {
		for range topic.Partitions {
			reply.Starts, reply.Ends = append(reply.Starts, r.start), append(reply.Ends, r.end)
		}
	}
	for _, s := range request.Searches {
		found := Found{Offset: s.From}
		if s.From >= r.gapFrom {
			found.Offset = max(s.From, r.gapTo)
		}
		if found.Offset < r.end {
			found.Kind = lastingRecord
		}
		reply.Found = append(reply.Found, found)
	}
	return reply
}

// call encodes both messages, as a call between brokers does.
func (r *rig) call(ctx context.Context, _ metadata.NodeID, request PeerRequest, reply *PeerReply) error {
	if r.down {
		<-ctx.Done()
		return ctx.Err()
	}
	var received PeerRequest
	sent, err := cbor.Marshal(request)
	if err = errors.Join(err, cbor.Unmarshal(sent, &received)); err != nil {
		return err
	}
	sent, err = cbor.Marshal(r.answer(ctx, received))
	return errors.Join(err, cbor.Unmarshal(sent, reply))
}

// at returns a group that stands at one offset in the first partitions of a topic.
func at(name, topic string, partitions int32, offset int64) group.Positions {
	positions := make([]group.Position, partitions)
	for i := range partitions {
		positions[i] = group.Position{Partition: i, Offset: offset}
	}
	return group.Positions{Group: name, Topics: map[string][]group.Position{topic: positions}}
}

// rounds lets so many intervals pass, in each of which the log grows by written.
func (r *rig) rounds(count int, written int64) {
	for range count {
		time.Sleep(admin.LagInterval)
		r.end += written
		r.sample(context.Background())
	}
}

func (r *rig) first() admin.GroupHistory { return r.Report(r.groups[0], true) }

func TestAnIdleTopicAndItsMarkersKeepNobodyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(version.LevelLagHistory, 1, 2)
		r.groups, r.end, r.gapFrom, r.gapTo = []group.Positions{at("g", "t0", 2, 10)}, 11, 10, 11
		r.rounds(100, 0)
		require.Equal(t, admin.LagSample{At: time.Now().UnixMilli(), Records: 2}, r.first().Samples[99])
		require.Equal(t, admin.TrendKeepingUp, r.first().Trend.State)
		require.Equal(t, 2, r.searched)

		r.rounds(1, 1)
		require.Equal(t, admin.Wait{Seconds: 5}, r.first().Wait, "the wait is that of the record, and not of the marker before it")
		r.rounds(10, 0)
		require.Equal(t, map[string][]admin.Wait{"t0": {{Seconds: 105}, {Seconds: 105}}}, r.first().Partitions)
		require.Equal(t, admin.TrendStalled, r.first().Trend.State)
		require.Equal(t, 4, r.searched, "a record that has been found is not looked for again")
	})
}

func TestASeekAndRetentionTakeEffectOnTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(version.LevelLagHistory, 1, 1)
		r.groups, r.end = []group.Positions{at("g", "t0", 1, 1000)}, 1000
		r.rounds(1, 0)
		r.rounds(10, 10)
		require.Equal(t, admin.Wait{Seconds: 100}, r.first().Wait)
		r.groups[0] = at("g", "t0", 1, 1090)
		require.Equal(t, admin.Wait{Seconds: 10}, r.first().Wait)
		require.Equal(t, admin.TrendUnknown, r.first().Trend.State, "it is no longer stalled")
		r.groups[0] = at("g", "t0", 1, 0)
		require.Equal(t, admin.Wait{Seconds: 100, AtLeast: true}, r.first().Wait, "the record is older than the history")
		r.start = 1050
		r.rounds(1, 0)
		require.Equal(t, admin.LagSample{At: time.Now().UnixMilli(), Records: 50, Wait: admin.Wait{Seconds: 60}}, r.first().Samples[11])
	})
}

func TestASilentLeaderMakesTheLagUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(version.LevelLagHistory, 1, 2)
		r.groups = []group.Positions{at("g", "t0", 2, 0)}
		r.rounds(2, 0)
		r.down = true
		r.rounds(1, 0)
		got := r.first()
		require.Equal(t, []admin.Wait{{}, {AtLeast: true}}, got.Partitions["t0"])
		require.EqualValues(t, admin.Unknown, got.Samples[2].Records)
		require.Equal(t, admin.TrendUnknown, got.Trend.State)
	})
}

func TestAShareGroupHasNoLagInWhatItHasFinishedOrNotBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(version.LevelLagHistory, 1, 2)
		r.groups = []group.Positions{{Group: "g", Share: true, Topics: map[string][]group.Position{"t0": {{Offset: 2, Finished: 3}}}}}
		r.rounds(1, 10)
		require.EqualValues(t, 5, r.first().Samples[0].Records)
	})
}

func TestTheHistoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, room := range []limits{{1, 9, 9}, {9, 3, 9}, {9, 9, 3}} {
			r := newRig(version.LevelLagHistory, 2, 2)
			r.history.limits, r.groups = room, []group.Positions{at("old", "t0", 2, 0)}
			r.rounds(admin.LagSamplesKept+5, 1)
			r.groups = []group.Positions{at("new", "t1", 2, 0), r.groups[0]}
			r.rounds(1, 1)
			require.Contains(t, r.first().Problem, "no room")
			require.Equal(t, admin.Wait{AtLeast: true}, r.first().Wait)
			require.Empty(t, r.first().Samples)
			require.Len(t, r.Report(r.groups[1], true).Samples, admin.LagSamplesKept)

			r.groups = r.groups[:1]
			r.rounds(1, 1)
			require.Len(t, r.first().Samples, 1)
			require.Len(t, r.history.timelines, 1)
		}
	})
}

func TestNoLeaderIsAskedWithoutGroupsOrBeforeTheLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		idle, old := newRig(version.LevelLagHistory, 1, 3), newRig(version.LevelLagHistory-1, 1, 3)
		old.groups = []group.Positions{at("g", "t0", 3, 0)}
		for _, r := range []*rig{idle, old} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			r.Run(ctx)
			cancel()
			require.Zero(t, r.calls)
		}
		require.Contains(t, old.first().Problem, "ikada cluster upgrade finalize")
	})
}

// BenchmarkRound samples 1,000 groups over 10,000 partitions that all grow, with the history at its full length.
func BenchmarkRound(b *testing.B) {
	r := newRig(version.LevelLagHistory, 1000, 10)
	round := func() {
		r.began, r.end, r.groups = r.began.Add(-admin.LagInterval), r.end+100, r.groups[:0]
		for i := range 1000 {
			r.groups = append(r.groups, at(fmt.Sprint("g", i), fmt.Sprint("t", i), 10, r.end-100))
		}
		r.sample(b.Context())
	}
	for range admin.LagSamplesKept {
		round()
	}
	for b.Loop() {
		round()
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	runtime.KeepAlive(r)
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB")
}
