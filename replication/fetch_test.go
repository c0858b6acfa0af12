package replication

import (
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// appendAndFlush appends a record for each value through one burst.
func appendAndFlush(t *testing.T, leader *Leader, values ...string) {
	var burst AppendBurst
	for _, value := range values {
		_, err := burst.Append(leader, record("k", value), AckAll)
		require.NoError(t, err)
		synctest.Wait()
	}
	burst.Flush()
}

func TestAPlainAppendWakesAFollowerAndABurstSharesOneResponse(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		follower, size := b.connectFollower(nil), len(record("k", "v"))
		follower.fetch(0, key)
		_, err := b.leader(key).Append(record("k", "v"), AckAll)
		require.NoError(t, err)
		require.EqualValues(t, size, follower.readResponse()[0].PayloadSize)

		follower.fetch(1, key)
		// The follower reads nothing until Flush has returned, so Flush must not wait for it.
		appendAndFlush(t, b.leader(key), "v", "v", "v")
		require.EqualValues(t, 3*size, follower.readResponse()[0].PayloadSize)
	})
}

// smallSocket is a connection that has room for a few bytes without waiting.
type smallSocket struct {
	net.Conn
	room  int
	taken []byte
}

func (s *smallSocket) TryWrite(data []byte) (int, bool) {
	n := min(s.room, len(data))
	s.taken = append([]byte(nil), data[:n]...)
	return n, n == len(data)
}

func TestAnAppenderWritesWhatTheSocketTakesAndTheConnectionTheRest(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		socket := &smallSocket{room: 1000}
		follower := b.connectFollower(func(conn net.Conn) net.Conn { socket.Conn = conn; return socket })
		size := stream.CountSize + stream.PartitionResponseSize + len(record("k", "v"))
		follower.fetch(0, key)
		appendAndFlush(t, b.leader(key), "v")
		require.Len(t, socket.taken, size)

		follower.fetch(1, key)
		socket.room = 10
		appendAndFlush(t, b.leader(key), "v")
		whole := slices.Concat(socket.taken, follower.read(size-10))
		require.Equal(t, key, stream.ReadPartitionResponse(whole[stream.CountSize:]).Key)
		follower.fetch(2, key)
		require.True(t, b.leader(key).Reached(2, AckAll))
	})
}

func TestAnAppenderLeavesALargeOrColdReadToTheConnection(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		hot := b.createTopic("hot", 1, nil, 1, 2)[0]
		cold := b.createTopic("cold", 1, nil, 1, 2)[0]
		large := b.createTopic("large", 1, nil, 1, 2)[0]
		follower := b.connectFollower(nil)
		for topic, test := range map[string]struct {
			key    metadata.TopicIDPartition
			values []string
		}{
			"cold":  {cold, slices.Repeat([]string{"v"}, 1100)}, // more batches than the log's tail remembers
			"large": {large, []string{strings.Repeat("v", 40<<10)}},
		} {
			follower.fetch(0, test.key)
			reading, resume := b.stall(memfs.Read, "/data/"+topic)
			appendAndFlush(t, b.leader(test.key), test.values...)
			synctest.Wait()
			require.NotZero(t, reading.Load(), topic)
			appendAndFlush(t, b.leader(hot), "v")
			resume()
			require.Equal(t, test.key, follower.readResponse()[0].Key)
		}
	})
}

func TestALeaderTellsAFollowerOfANewLogStartOnlyOnce(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		follower, leader := b.connectFollower(nil), b.leader(key)
		appendAndFlush(t, leader, "v", "v")
		follower.fetch(2, key)
		deleted := make(chan error, 1)
		go func() {
			_, err := leader.DeleteRecords(t.Context(), 1)
			deleted <- err
		}()
		require.EqualValues(t, 1, follower.readResponse()[0].LogStartOffset)
		follower.fetch(2, key) // The follower's checkpoint is still under way.
		follower.write(kbin.AppendInt32(nil, stream.Interrupt))
		require.Empty(t, follower.readResponse())
		require.Empty(t, deleted)

		request := stream.FetchPartition{Key: key, Flags: stream.EpochRecorded, LogStartOffset: 1, FetchOffset: 2, CleanedOffset: -1}
		follower.write(encodeFetch(stream.V2, request))
		require.NoError(t, <-deleted)
	})
}

// awaitFetchOf gives empty responses until a fetch names a partition, and returns the first.
func awaitFetchOf(leader scriptedPeer) stream.FetchPartition {
	for {
		leader.respondEmpty()
		if named := leader.readFetch(); len(named) > 0 {
			return named[0]
		}
	}
}

func TestAFollowerFetchesOnWhileItMovesItsLogStart(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 2, nil, 2, 1)
		leader := b.acceptFollower(2)
		leader.respond(stream.PartitionResponse{Key: keys[0]}, 0, 1)
		_, resume := b.stall(memfs.Sync, "/data/t-0")
		moved := stream.PartitionResponse{Key: keys[0], EndOffset: 2, HighWatermark: 2, LogStartOffset: 1}
		next := leader.respond(moved, 2)[0]
		require.Equal(t, []int64{0, 3}, []int64{next.LogStartOffset, next.FetchOffset})
		moved.EndOffset = 3
		require.Empty(t, leader.respond(moved), "a leader that only repeats itself must not make the follower spin")
		require.EqualValues(t, 1, leader.respond(stream.PartitionResponse{Key: keys[1]}, 0)[0].FetchOffset)

		resume()
		require.EqualValues(t, 1, awaitFetchOf(leader).LogStartOffset)
	})
}

func TestAFollowerFetchesOtherPartitionsWhileItTruncatesOne(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 2, nil, 2, 1)
		leader := b.acceptFollower(2)
		leader.respond(stream.PartitionResponse{Key: keys[0]}, 0, 1)
		_, resume := b.stall(memfs.Sync, "/data/t-0")
		require.Empty(t, leader.respond(stream.PartitionResponse{Key: keys[0], Kind: stream.Diverged, EndOffset: 1}))
		require.EqualValues(t, 1, leader.respond(stream.PartitionResponse{Key: keys[1]}, 0)[0].FetchOffset)
		b.elect(1, keys[0])
		require.Nil(t, b.manager.CurrentLeader(keys[0]), "the new role waits for the truncation")

		resume()
		require.EqualValues(t, 1, b.leader(keys[0]).epochStartOffset)
	})
}

func TestAFollowerThatFetchesWithoutReadingHoldsUpNoAppender(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		follower := b.connectFollower(nil)
		for offset := range int64(4) {
			follower.fetch(offset, key)
			appendAndFlush(t, b.leader(key), "v")
			if offset > 0 {
				follower.readResponse()
			}
			synctest.Wait()
		}
	})
}
