package replication

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

func (b *loneBroker) allowFollowerReads() {
	b.apply(metadata.Record{Cluster: &metadata.Cluster{Level: version.LevelFollowerFetch}})
}

// readAsFollower returns the offset up to which broker 1 serves a consumer that is at offset, or -1 if it refuses.
func (b *loneBroker) readAsFollower(key metadata.TopicIDPartition, offset int64) int64 {
	reader, serves := b.manager.FollowerReader(key, -1, offset)
	if !serves {
		return -1
	}
	records, _, err := reader.Consume(offset, ReadCommitted, 1<<20, true)
	require.NoError(b.t, err)
	defer records.Release()
	return records.Next()
}

// followWithOneCommitted has broker 1 follow a partition, and hold two records of which the first is committed.
func (b *loneBroker) followWithOneCommitted() (metadata.TopicIDPartition, scriptedPeer) {
	b.allowFollowerReads()
	key := b.createTopic("t", 1, nil, 2, 1)[0]
	leader := b.acceptFollower(1)
	leader.respond(stream.PartitionResponse{Key: key, HighWatermark: 1}, 0, 1)
	require.EqualValues(b.t, 1, b.readAsFollower(key, 0))
	return key, leader
}

func (b *loneBroker) setISR(key metadata.TopicIDPartition, isr ...int32) {
	state := *b.Image().Partition(key)
	state.ISR, state.PartitionEpoch = isr, state.PartitionEpoch+1
	b.apply(metadata.Record{Partition: &state})
}

func TestAFollowerServesOnlyWhatItsLeaderHasCalledCommitted(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key, leader := b.followWithOneCommitted()
		watch := NewWatch[string]()
		defer watch.Add(b.manager.Partition(key), "reader").Close()
		require.EqualValues(t, 2, b.readAsFollower(key, 2), "a consumer just beyond the high watermark waits")
		require.EqualValues(t, -1, b.readAsFollower(key, 3), "only the leader may call an offset out of range")
		require.EqualValues(t, -1, b.readAsFollower(key, -1))
		_, serves := b.manager.FollowerReader(key, 1, 0)
		require.False(t, serves, "the consumer knows of a later epoch")

		leader.respond(stream.PartitionResponse{Key: key, EndOffset: 2, HighWatermark: 2})
		require.Equal(t, "reader", watch.Take()[0].Owner)
		require.EqualValues(t, 2, b.readAsFollower(key, 0))
	})
}

func TestAFollowerRefusesConsumers(t *testing.T) {
	for name, harm := range map[string]func(*loneBroker, metadata.TopicIDPartition, scriptedPeer){
		"outside the ISR": func(b *loneBroker, key metadata.TopicIDPartition, _ scriptedPeer) { b.setISR(key, 2) },
		"once its leader has committed more than it has": func(_ *loneBroker, key metadata.TopicIDPartition, leader scriptedPeer) {
			leader.respond(stream.PartitionResponse{Key: key, HighWatermark: 9}, 2)
		},
		"once it is told to truncate": func(_ *loneBroker, key metadata.TopicIDPartition, leader scriptedPeer) {
			leader.respond(stream.PartitionResponse{Key: key, Kind: stream.Diverged, EndOffset: 1})
		},
		"in an epoch whose leader has not seen its log": func(b *loneBroker, key metadata.TopicIDPartition, _ scriptedPeer) { b.elect(2, key) },
		"without a leader": func(b *loneBroker, key metadata.TopicIDPartition, _ scriptedPeer) { b.elect(metadata.NoBroker, key) },
		"after the controller has been silent for a session": func(b *loneBroker, _ metadata.TopicIDPartition, _ scriptedPeer) {
			b.controllerSilence.Store(int64(b.manager.sessionTimeout) + 1)
		},
		"after its leader has been silent for a session": func(b *loneBroker, _ metadata.TopicIDPartition, _ scriptedPeer) {
			time.Sleep(b.manager.sessionTimeout + time.Millisecond)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
				key, leader := b.followWithOneCommitted()
				watch := NewWatch[string]()
				defer watch.Add(b.manager.Partition(key), "reader").Close()
				time.Sleep(b.manager.sessionTimeout / 10)
				require.Empty(t, watch.Take())
				harm(b, key, leader)
				require.EqualValues(t, -1, b.readAsFollower(key, 0))
				time.Sleep(b.manager.sessionTimeout / 10)
				require.NotEmpty(t, watch.Take(), "a waiting fetch is woken")
			})
		})
	}
}

func TestAFollowerWithOldMetadataServesWhatItHasButLetsNoConsumerWait(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key, _ := b.followWithOneCommitted()
		watch := NewWatch[string]()
		defer watch.Add(b.manager.Partition(key), "reader").Close()
		time.Sleep(b.manager.sessionTimeout / 10)
		require.Empty(t, watch.Take())

		b.metadataAge.Store(int64(b.manager.sessionTimeout) + 1)
		time.Sleep(b.manager.sessionTimeout / 10)
		require.NotEmpty(t, watch.Take(), "a waiting fetch is woken")
		require.EqualValues(t, 1, b.readAsFollower(key, 0))
		reader, _ := b.manager.FollowerReader(key, 0, 1)
		_, _, err := reader.Consume(1, ReadUncommitted, 1<<20, true)
		require.ErrorIs(t, err, kerr.NotLeaderForPartition)

		b.metadataAge.Store(0)
		require.EqualValues(t, 1, b.readAsFollower(key, 1))
	})
}

func TestAFollowerOnAHungDiskHasItsClientsReleasedOnce(t *testing.T) {
	withWatchedDisks(t, []string{"/a"}, func(t *testing.T, b *loneBroker) {
		key, leader := b.followWithOneCommitted()
		_, resume := b.stall(memfs.Sync, "/a")
		defer resume()
		leader.respond(stream.PartitionResponse{Key: key, HighWatermark: 2}, 2)
		b.awaitHung("/a")
		require.EqualValues(t, -1, b.readAsFollower(key, 0))
		<-b.manager.ClientsStuck()
		b.setISR(key, 2)
		time.Sleep(b.manager.sessionTimeout)
		require.Empty(t, b.manager.ClientsStuck(), "each time costs the connections of slow producers too")
	})
}

func TestAReadThatOverlapsATruncationFails(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key, leader := b.followWithOneCommitted()
		reader, _ := b.manager.FollowerReader(key, 0, 0)
		leader.respond(stream.PartitionResponse{Key: key, Kind: stream.Diverged, EndOffset: 1})
		_, _, err := reader.Consume(0, ReadUncommitted, 1<<20, true)
		require.ErrorIs(t, err, kerr.NotLeaderForPartition)
	})
}

func TestAFollowerAsksForHighWatermarksOnlyWhileItHasReaders(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 2, 1)[0]
		leader := b.acceptFollower(1)
		asks := func() bool { return leader.respond(stream.PartitionResponse{Key: key})[0].Flags&stream.HasReaders != 0 }
		require.False(t, asks())
		require.EqualValues(t, -1, b.readAsFollower(key, 0), "a leader of the previous release would refuse the flag")
		require.False(t, asks())

		b.allowFollowerReads()
		require.Zero(t, b.readAsFollower(key, 0))
		require.NotZero(t, awaitFetchOf(leader).Flags&stream.HasReaders, "the leader is told at once")
		cursor := NewWatch[string]().Add(b.manager.Partition(key), "reader")
		idle := func() {
			for range 2*readerLinger/time.Second + 1 {
				time.Sleep(time.Second)
				asks()
			}
		}
		idle()
		require.True(t, asks(), "a fetch session still has the partition")
		cursor.Close()
		idle()
		require.False(t, asks())
		require.Zero(t, b.readAsFollower(key, 0))
		require.True(t, asks())
	})
}

func TestALeaderSendsANewHighWatermarkAtOnceOnlyToAFollowerWithReaders(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 2, nil, 1, 2)
		follower := b.connectFollower(nil)
		var requests []stream.FetchPartition
		for _, key := range keys {
			appendAndFlush(t, b.leader(key), "v")
			requests = append(requests, stream.FetchPartition{Key: key, Flags: stream.EpochRecorded, FetchOffset: 1, CleanedOffset: -1})
		}
		requests[1].Flags |= stream.HasReaders
		follower.write(encodeFetch(stream.V2, requests...))
		require.Len(t, follower.readResponse(), 1, "the present high watermark")
		follower.write(encodeFetch(stream.V2, requests[1]))
		for _, key := range keys {
			follower.write(encodeAcknowledgement(key, 0, 1))
			synctest.Wait()
		}
		response := follower.readResponse()
		require.Len(t, response, 1)
		require.Equal(t, keys[1], response[0].Key)
		require.EqualValues(t, 1, response[0].HighWatermark)
	})
}

func TestALeaderNamesOnlyAFollowerThatCanServe(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		names := func(offset int64) bool {
			return b.leader(key).PreferredReadReplica(offset, func(*metadata.Broker) bool { return true }) == 2
		}
		appendAndFlush(t, b.leader(key), "v", "v")
		follower := b.connectFollower(nil)
		follower.fetch(2, key)
		require.False(t, names(0), "the cluster may have brokers of the previous release")
		b.allowFollowerReads()
		require.Equal(t, []bool{false, true, true, false}, []bool{names(-1), names(0), names(2), names(3)})
		require.Equal(t, metadata.NoBroker, b.leader(key).PreferredReadReplica(0, func(*metadata.Broker) bool { return false }))

		b.controllerSilence.Store(int64(b.manager.sessionTimeout))
		require.False(t, names(0), "there may be no controller")
		b.controllerSilence.Store(0)
		for _, impaired := range [][]metadata.ImpairedReplica{{{Broker: 2, Impairment: metadata.DiskFull}}, nil} {
			state := *b.Image().Partition(key)
			state.ImpairedReplicas = impaired
			b.apply(metadata.Record{Partition: &state})
			require.Equal(t, impaired == nil, names(0))
		}

		time.Sleep(b.manager.sessionTimeout)
		require.False(t, names(0), "the follower is silent")
		follower.write(encodeFetch(stream.V2, stream.FetchPartition{
			Key: key, Flags: stream.EpochRecorded, LogStartOffset: 1, FetchOffset: 2, DurableOffset: 2, CleanedOffset: -1,
		}))
		synctest.Wait()
		require.Equal(t, []bool{false, true}, []bool{names(0), names(1)}, "the follower has deleted the first record")
		require.NoError(t, follower.conn.Close())
		synctest.Wait()
		require.False(t, names(1), "the follower has hung up")
	})
}

func TestALeaderThatOnlyGetsANewEpochKeepsWhatItKnows(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		key := b.createTopic("t", 1, nil, 1, 2)[0]
		_, err := b.leader(key).Append(record("k", "v"), AckLeader)
		require.NoError(t, err)
		state := *b.Image().Partition(key)
		state.ISR, state.ELR, state.MinISR, state.LeaderEpoch = []int32{1}, []int32{2}, 2, 1
		b.apply(metadata.Record{Partition: &state})
		leader := b.leader(key)
		latest, err := leader.Latest(ReadUncommitted)
		require.NoError(t, err, "no other leader can have shown a higher offset")
		require.Zero(t, latest.Offset)
		leader.partition.mu.Lock()
		leader.tracker.BeginTransfer()
		lacks := leader.tracker.MayLackAcknowledged(2)
		leader.partition.mu.Unlock()
		require.True(t, lacks && leader.tookLeaderAck.Load(), "the write with acks=1 is remembered")

		later := state
		later.LeaderEpoch = 3
		b.apply(metadata.Record{Partition: &later})
		_, err = b.leader(key).Latest(ReadUncommitted)
		require.ErrorIs(t, err, kerr.OffsetNotAvailable, "another broker may have led epoch 2")
	})
}

func TestAFollowerNeverServesALogThatItKnowsToBeCorrupt(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, nil, nil)
	c.raiseLevel()
	c.nodes[1].write("first", "second")
	c.settle()
	n := c.nodes[3]
	var reader FollowerReader
	c.eventually("the follower serves both records", func() (serves bool) {
		reader, serves = n.manager.FollowerReader(key, -1, 0)
		return serves && reader.HighWatermark() == 2
	})
	c.nodes[1].stop() // That keeps it from being repaired.
	c.nodes[2].stop()
	n.missesMetadata.Store(true) // It still takes itself to be in the ISR.
	segment := filepath.Join(n.log().Dir(), "00000000000000000000.log")
	data, err := os.ReadFile(segment)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(segment, bytes.Replace(data, []byte("second"), []byte("SECOND"), 1), 0o600))
	n.log().VerifyAt(0)

	_, _, err = reader.Consume(0, ReadUncommitted, 1, true)
	require.ErrorIs(t, err, kerr.NotLeaderForPartition)
	_, serves := n.manager.FollowerReader(key, -1, 0)
	require.False(t, serves)
}
