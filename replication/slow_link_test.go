package replication

import (
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/slowlink"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// distantFollower is broker 2, which follows a loneBroker over a link.
type distantFollower struct {
	*loneBroker
	leader  *loneBroker
	link    func() (near, far net.Conn)
	dialled atomic.Int32
}

func (f *distantFollower) Dial(context.Context, metadata.NodeID, peer.Stream) (net.Conn, error) {
	f.dialled.Add(1)
	near, far := f.link()
	go f.leader.manager.ServeFollower(far, f.leader.stream)
	return near, nil
}

// withSlowLink is withLink at 1 MB a second.
func withSlowLink(t *testing.T, leaderLevel int32, test func(t *testing.T, large, small *Leader)) {
	withLink(t, leaderLevel, func() (near, far net.Conn) { return slowlink.Pipe(1_000_000, 256<<10) }, test)
}

// withLink runs test on the leader of two partitions. A change of their ISR, or a second connection, fails it.
func withLink(t *testing.T, leaderLevel int32, link func() (near, far net.Conn), test func(t *testing.T, large, small *Leader)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // The link's goroutines end.
		leader := newLoneBroker(t, 1, oneLogDir, nil)
		follower := &distantFollower{leader: leader, link: link}
		newLoneBroker(t, 2, oneLogDir, func(b *loneBroker) Cluster {
			follower.loneBroker = b
			return follower
		})
		if leaderLevel < 3 {
			leader.stream = peer.ReplicationV1
		}
		var large, small metadata.TopicIDPartition
		for _, b := range []*loneBroker{leader, follower.loneBroker} {
			b.apply(metadata.Record{Broker: &metadata.Broker{ID: 1, Node: "1", Epoch: 1, State: metadata.Live, MaxLevel: leaderLevel}})
			large, small = b.createTopic("large", 1, flushEach, 1, 2)[0], b.createTopic("small", 1, flushEach, 1, 2)[0]
		}
		time.Sleep(time.Second)
		test(t, leader.leader(large), leader.leader(small))
		require.EqualValues(t, 1, follower.dialled.Load())
		for _, key := range []metadata.TopicIDPartition{large, small} {
			require.Nil(t, leader.leader(key).pendingISRChange())
			require.Equal(t, leader.manager.Partition(key).log.Size(), follower.manager.Partition(key).log.Size())
		}
	})
}

// writeBeside appends batches of the given sizes to large, and until they are committed writes to
// small. It returns the longest that one of those writes took.
func writeBeside(t *testing.T, large, small *Leader, sizes ...int) (longest time.Duration) {
	for _, size := range sizes {
		_, err := large.Append(record("k", strings.Repeat("v", size)), AckAll)
		require.NoError(t, err)
	}
	start, manager := time.Now(), large.partition.manager
	for !large.Reached(large.LogEndOffset(), AckAll) {
		time.Sleep(100 * time.Millisecond)
		began := time.Now()
		appended, err := small.Append(record("k", "v"), AckAll)
		require.NoError(t, err)
		for !small.Reached(appended.EndOffset, AckAll) {
			time.Sleep(10 * time.Millisecond)
			require.Less(t, time.Since(start), 29*time.Second, "the link is not kept busy")
			require.True(t, manager.fetchServer.HeardWithin(2, time.Second))
		}
		if began.Sub(start) > time.Second { // The first response is sent before the link has been measured.
			longest = max(longest, time.Since(began))
		}
	}
	require.Greater(t, time.Since(start), stream.IdleTimeout+time.Second)
	return longest
}

func TestALargeBatchCrossesASlowLinkAndHoldsUpNoOtherPartition(t *testing.T) {
	withSlowLink(t, 3, func(t *testing.T, large, small *Leader) {
		require.InDelta(t, 0.5, writeBeside(t, large, small, 20_000_000).Seconds(), 0.4)
	})
}

func TestABacklogCrossesASlowLinkAndHoldsUpNoOtherPartition(t *testing.T) {
	withSlowLink(t, 3, func(t *testing.T, large, small *Leader) {
		require.InDelta(t, 0.5, writeBeside(t, large, small, slices.Repeat([]int{1e6, 50_000, 1e6, 1e6, 100, 1e6}, 5)...).Seconds(), 0.4)
	})
}

func TestALargeBatchCrossesASlowLinkOnTheOlderStream(t *testing.T) {
	withSlowLink(t, 2, func(t *testing.T, large, small *Leader) { writeBeside(t, large, small, 20_000_000) })
}

func TestPiecesStartAgainWhenThePartitionIsNamed(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		follower, large := b.connectFollower(nil), record("k", strings.Repeat("v", 3<<20))
		_, err := b.leader(key).Append(large, AckAll)
		require.NoError(t, err)
		follower.fetch(0, key)
		require.Equal(t, stream.Piece, follower.readResponse()[0].Kind)
		received := 0
		for follower.fetch(0, key); ; follower.fetch(0) {
			response := follower.readResponse()[0]
			if received += int(response.PayloadSize); response.Kind == stream.Records {
				break
			}
		}
		require.Equal(t, len(large), received)
	})
}
