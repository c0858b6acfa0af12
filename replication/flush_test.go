package replication

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

var (
	flushEach   = map[string]string{"flush.messages": "1"}
	flushRarely = map[string]string{"flush.messages": "1000"}
)

func offsetsOf(request stream.FetchPartition) []int64 {
	return []int64{request.FetchOffset, request.DurableOffset}
}

// awaitAcknowledgement reads what a follower sends while its fetch waits, until that acknowledges offset.
func awaitAcknowledgement(leader scriptedPeer, offset int64) {
	for {
		count := leader.readCount()
		if count == stream.Interrupt { // The one for adding the partition may come at any time.
			continue
		}
		require.EqualValues(leader.t, stream.Acknowledge, count)
		if leader.readAcknowledgements()[0].DurableOffset == offset {
			return
		}
	}
}

// followOutsideISR creates a partition on broker 2, and then gives this broker a replica of it.
func (b *loneBroker) followOutsideISR(topic string, configs map[string]string) metadata.TopicIDPartition {
	key := b.createTopic(topic, 1, configs, 2)[0]
	state := *b.Image().Partition(key)
	state.Replicas, state.PartitionEpoch = []int32{2, 1}, state.PartitionEpoch+1
	b.apply(metadata.Record{Partition: &state})
	return key
}

func TestAFollowerFetchesWhileItFlushesAndAcknowledgesAfterwards(t *testing.T) {
	for name, configs := range map[string]map[string]string{"its own setting": flushEach, "only the leader's": flushRarely} {
		t.Run(name, func(t *testing.T) {
			withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
				key := b.followOutsideISR("t", configs) // Its log has no epoch until the leader responds.
				leader, response := b.acceptFollower(1), stream.PartitionResponse{Key: key, MustFlush: name != "its own setting"}
				_, resume := b.stall(memfs.Sync, "/data")
				require.Equal(t, []int64{0, stream.NoOffset}, offsetsOf(leader.respond(response)[0]), "the epoch is not durable")
				require.Equal(t, []int64{2, stream.NoOffset}, offsetsOf(leader.respond(response, 0, 1)[0]))
				resume()
				awaitAcknowledgement(leader, 2)

				_, resume = b.stall(memfs.Sync, "/data")
				require.Equal(t, []int64{3, 2}, offsetsOf(leader.respond(response, 2)[0]))
				require.Equal(t, []int64{4, 2}, offsetsOf(leader.respond(response, 3)[0]))
				resume()
				awaitAcknowledgement(leader, 4)
			})
		})
	}
}

func TestANewUnsyncedFollowerHasAnEpochBeforeItsFirstFetchOnlyIfItIsInTheISR(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		inSync, added := b.createTopic("in-sync", 1, flushRarely, 2, 1)[0], b.followOutsideISR("added", flushRarely)
		b.acceptFollower(2)
		require.EqualValues(t, 0, b.manager.Partition(inSync).log.LatestEpoch())
		require.EqualValues(t, -1, b.manager.Partition(added).log.LatestEpoch())
	})
}

func TestOnTheOlderStreamOnlyTheFlushingPartitionWaits(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.stream = peer.ReplicationV1
		b.apply(metadata.Record{Broker: &metadata.Broker{ID: 2, Node: "2", Epoch: 1, State: metadata.Live, MaxLevel: 2}})
		flushed, other := b.createTopic("flushed", 1, flushEach, 2, 1)[0], b.createTopic("other", 1, nil, 2, 1)[0]
		leader := b.acceptFollower(2)
		_, resume := b.stall(memfs.Sync, "/data")
		require.Empty(t, leader.respond(stream.PartitionResponse{Key: flushed}, 0))
		require.EqualValues(t, 1, leader.respond(stream.PartitionResponse{Key: other}, 0)[0].FetchOffset)
		resume()
		next := awaitFetchOf(leader)
		require.Equal(t, []any{flushed, int64(1)}, []any{next.Key, next.FetchOffset})
	})
}

func TestAFollowerWithASlowDiskStopsFetching(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, flushEach, 2, 1)[0]
		leader := b.acceptFollower(1)
		_, resume := b.stall(memfs.Sync, "/data")
		large, fetched := record("k", strings.Repeat("v", 1<<20)), int64(0)
		for named := true; named; fetched++ {
			require.LessOrEqual(t, fetched, int64(maxBytesAhead>>20))
			large.AssignOffsets(fetched, 0)
			response := stream.PartitionResponse{Key: key, EndOffset: fetched, CleanedOffset: -1, PayloadSize: int32(len(large))}
			leader.write(append(response.Append(kbin.AppendInt32(nil, 1)), large...))
			named = len(leader.readFetch()) > 0
		}
		resume()
		require.Equal(t, []int64{fetched, fetched}, offsetsOf(awaitFetchOf(leader)))
	})
}

func TestWhatWasFlushedBeforeATruncationDoesNotCountAfterIt(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, flushEach, 2, 1)[0]
		leader, records := b.acceptFollower(1), stream.PartitionResponse{Key: key}
		_, resume := b.stall(memfs.Sync, "/data")
		leader.respond(records, 0, 1, 2)
		resume()
		awaitAcknowledgement(leader, 3)
		_, resume = b.stall(memfs.Sync, "/data")
		require.Empty(t, leader.respond(stream.PartitionResponse{Key: key, Kind: stream.Diverged, EndOffset: 1}))
		resume()
		require.LessOrEqual(t, awaitFetchOf(leader).DurableOffset, int64(1))
		synctest.Wait()

		b.stall(memfs.Sync, "/data")
		go leader.write(make([]byte, stream.CountSize)) // The follower may first have an acknowledgement to send.
		leader.readFetch()
		require.Equal(t, []int64{3, 1}, offsetsOf(leader.respond(records, 1, 2)[0]))
	})
}

func TestALeaderCountsOnlyWhatIsDurableAndKnownToMatch(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, flushEach, 1, 2)[0]
		follower, leader := b.connectFollower(nil), b.leader(key)
		highWatermarkAfter := func(message []byte) int64 {
			follower.write(message)
			synctest.Wait()
			return leader.HighWatermark()
		}
		fetch := func(offset, durable int64) []byte {
			return encodeFetch(stream.V2, stream.FetchPartition{Key: key, Flags: stream.EpochRecorded, FetchOffset: offset, DurableOffset: durable, CleanedOffset: -1})
		}
		appendAndFlush(t, leader, "v", "v", "v")
		require.Zero(t, highWatermarkAfter(fetch(3, stream.NoOffset)))
		require.Zero(t, highWatermarkAfter(encodeAcknowledgement(key, 1, 3)), "another epoch")
		require.EqualValues(t, 2, highWatermarkAfter(encodeAcknowledgement(key, 0, 2)))

		appendAndFlush(t, leader, "v", "v")
		require.True(t, follower.readResponse()[0].MustFlush)
		require.EqualValues(t, 3, highWatermarkAfter(encodeAcknowledgement(key, 0, 5)), "beyond the last fetch")
		follower.write(fetch(9, 3))
		require.Equal(t, stream.Diverged, follower.readResponse()[0].Kind)
		require.EqualValues(t, 3, highWatermarkAfter(encodeAcknowledgement(key, 0, 5)), "diverged")
		require.EqualValues(t, 5, highWatermarkAfter(fetch(5, 5)))
	})
}

func TestALeaderReplicatesWhileItFlushes(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, flushEach, 1, 2)[0]
		follower, leader := b.connectFollower(nil), b.leader(key)
		follower.fetch(0, key)
		_, resume := b.stall(memfs.Sync, "/data")
		appendAndFlush(t, leader, "v")
		require.NotZero(t, follower.readResponse()[0].PayloadSize)
		follower.fetch(1, key)
		require.False(t, leader.Reached(1, AckLeader) || leader.Reached(1, AckAll))
		require.Zero(t, leader.MaxReadableOffset(ReadUncommitted))
		resume()
		require.True(t, leader.Reached(1, AckLeader) && leader.Reached(1, AckAll))
	})
}

func TestAFollowerThatWasCatchingUpFlushesBeforeItShowsRecordsAsTheLeader(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, flushEach, 2, 1)[0]
		leader := b.acceptFollower(1)
		_, resume := b.stall(memfs.Sync, "/data")
		leader.respond(stream.PartitionResponse{Key: key, HighWatermark: 2}, 0, 1)
		b.elect(1, key)
		require.Nil(t, b.manager.CurrentLeader(key))
		resume()
		require.EqualValues(t, 2, b.leader(key).MaxReadableOffset(ReadUncommitted))
	})
}

func TestRaisingTheLevelSyncsRunningPartitions(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.apply(metadata.Record{Cluster: &metadata.Cluster{Level: 2}})

		var leaders []*Leader
		for name, configs := range map[string]map[string]string{"t": nil, internaltopic.Offsets: flushRarely} {
			leaders = append(leaders, b.leader(b.createTopic(name, 1, configs, 1)[0]))
		}
		leaders = append(leaders, b.leader(b.createTopic("unsynced", 1, flushRarely, 1)[0]))
		flushedAfterAppend := func() (offsets []int64) {
			for _, leader := range leaders {
				appendAndFlush(t, leader, "v")
				synctest.Wait()
				require.True(t, leader.Reached(leader.LogEndOffset(), AckAll))
				offsets = append(offsets, leader.partition.log.FlushedOffset())
			}
			return offsets
		}
		require.Equal(t, []int64{0, 0, 0}, flushedAfterAppend())
		b.apply(metadata.Record{Cluster: &metadata.Cluster{Level: 3}})
		require.Equal(t, []int64{2, 2, 0}, flushedAfterAppend())
	})
}
