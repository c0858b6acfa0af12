package replication

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// This file is the follower's part in fetching from the closest replica (KIP-392), and read_replica.go is the
// leader's. A follower answers only what it is sure of. It refuses everything else, even an offset that seems
// to be out of range, and leaves that to the leader.

// unknownHighWatermark is that of a follower whose log the leader has yet to compare with its own.
const unknownHighWatermark = -1

// followerReads is what consumers need to know of a follower. None of it takes the partition's lock.
type followerReads struct {
	// highWatermark is how much of the log the leader of this epoch has called committed. The log's own
	// high watermark will not do: after an unclean election it may cover records that are about to be truncated.
	highWatermark atomic.Int64
	// behind means that the last response left the log short of the leader's high watermark. The leader has
	// then stopped waiting for this replica, even if the metadata here does not show that yet.
	behind atomic.Bool

	// hasReaders means that the follower is in ReplicaManager.readFollowers, and has the leader tell it of each
	// new high watermark. wasRead is set by each read, and cleared by expireReaders.
	hasReaders, wasRead atomic.Bool
	// seenHung means that wakeUnservedReaders, which alone uses it, last found the disk hung.
	seenHung bool
}

// FollowerReader reads for a consumer from a follower, within one leader epoch. Its methods are those of
// a Leader.
type FollowerReader struct{ follower *follower }

// FollowerReader returns a reader if this broker follows the partition in leaderEpoch, is in sync, and has the
// offset. The epoch -1 matches any.
func (m *ReplicaManager) FollowerReader(key metadata.TopicIDPartition, leaderEpoch int32, offset int64) (FollowerReader, bool) {
	p := m.Partition(key)
	if p == nil || m.options.Cluster.Image().Cluster().Level < version.LevelFollowerFetch {
		return FollowerReader{}, false
	}
	f := p.follower.Load()
	if f == nil || checkLeaderEpoch(leaderEpoch, f.epoch) != nil {
		return FollowerReader{}, false
	}
	f.noteReader()
	if p.isCorrupt() || offset >= 0 && offset < p.LogStartOffset() {
		f.fetching.Refetch() // Until the leader hears of this, it keeps sending the consumer here.
		return FollowerReader{}, false
	}
	return FollowerReader{f}, offset >= 0 && offset <= p.LogEndOffset() && f.canServe()
}

// canServe reports whether the follower's log is sound and as current as a consumer may expect.
func (f *follower) canServe() bool {
	p, m := f.partition, f.partition.manager
	state := m.options.Cluster.Image().Partition(p.key)
	if state == nil || state.LeaderEpoch != f.epoch || !slices.Contains(state.ISR, m.self.Broker) || state.Mirror.Restoring() {
		return false
	}
	return m.hearsLeader(state.Leader) && m.hearsController() && f.hasTrustedLog() && !f.reads.behind.Load() && !p.IsOnHungDisk()
}

// hearsLeader and hearsController report whether a follower may still take its log and its metadata to be current.
// A leader stops naming followers after half as long a silence, so the two do not send a consumer to and fro.
func (m *ReplicaManager) hearsLeader(broker int32) bool {
	return time.Since(m.fetchers.Leaders.LastHeard(broker)) <= m.sessionTimeout
}

func (m *ReplicaManager) hearsController() bool {
	return time.Since(m.options.Cluster.ControllerContact()) <= m.sessionTimeout
}

// hasCurrentMetadata reports whether a consumer may wait at a follower for more records. A broker can send heartbeats
// and yet get no metadata. Its followers then miss the end of their epoch, after which the leader tells them nothing.
// The leader cannot see that state, and may keep naming them, so they still serve the records that they have.
func (m *ReplicaManager) hasCurrentMetadata() bool {
	return time.Since(m.options.Cluster.MetadataCurrentAt()) <= m.sessionTimeout
}

// noteLeaderHighWatermark follows each response with records. The caller holds partition.mu.
func (f *follower) noteLeaderHighWatermark(offset int64) {
	if behind := f.partition.LogEndOffset() < offset; f.reads.behind.Swap(behind) != behind {
		f.partition.notifyWatchers()
	}
}

// hasTrustedLog reports whether the role lasts, and its log is neither corrupt nor due to be truncated.
func (f *follower) hasTrustedLog() bool {
	return f.isCurrent() && f.reads.highWatermark.Load() != unknownHighWatermark && !f.partition.isCorrupt()
}

// Partition is the partition that r reads.
func (r FollowerReader) Partition() *Partition { return r.follower.partition }

// Settings are those of the partition's topic.
func (r FollowerReader) Settings() *config.Topic { return r.Partition().settings.Load() }

// LogStartOffset is as Leader.LogStartOffset.
func (r FollowerReader) LogStartOffset() int64 { return r.Partition().visibleStart() }

// HighWatermark is the offset below which the follower knows every record to be committed.
func (r FollowerReader) HighWatermark() int64 { return r.follower.reads.highWatermark.Load() }

// MaxReadableOffset is the offset below which a consumer may read.
func (r FollowerReader) MaxReadableOffset(isolation Isolation) int64 {
	return r.Partition().maxReadableOffset(isolation, r.HighWatermark())
}

// EndOfEpoch is as Leader.EndOfEpoch, for the part of the leader's log that the follower has.
func (r FollowerReader) EndOfEpoch(epoch int32) (found int32, end int64, err error) {
	found, end = r.Partition().endOfEpoch(epoch, r.follower.epoch)
	if !r.follower.hasTrustedLog() {
		return -1, -1, kerr.NotLeaderForPartition
	}
	return found, end, nil
}

// Consume is as Leader.Consume. It fails if the follower has become unable to serve, as when its log may have been
// truncated during the read. A caller that watches the partition first therefore misses no such change.
func (r FollowerReader) Consume(offset int64, isolation Isolation, maxBytes int, atLeastOne bool) (storage.Slice, []storage.AbortedTxn, error) {
	records, aborted, err := r.Partition().consume(offset, r.HighWatermark(), isolation, maxBytes, atLeastOne)
	if !r.follower.canServe() || records.Len() == 0 && !r.Partition().manager.hasCurrentMetadata() {
		records.Release()
		return storage.Slice{}, nil, kerr.NotLeaderForPartition
	}
	return records, aborted, err
}
