package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/storage"
)

// This file is what a leader offers to whatever copies its log to an object store, or restores it from there.

// LocalLog is a leader's own log. Each method that can fail does so once the leader's epoch is over.
type LocalLog struct{ leader *Leader }

// Local returns the log without what has left the brokers.
func (l *Leader) Local() LocalLog { return LocalLog{l} }

func (l LocalLog) log() *storage.Log { return l.leader.partition.log }

// StartOffset is the local log start offset.
func (l LocalLog) StartOffset() int64 { return l.log().LogStartOffset() }

// IsSound reports whether the log is free of known corruption, and on a disk that answers.
func (l LocalLog) IsSound() bool {
	return !l.leader.partition.isCorrupt() && !l.leader.partition.IsOnHungDisk()
}

// EpochAt, CleanedOffset, LayoutVersion, SizeFrom and FirstRetainedOffset are those of storage.Log.
func (l LocalLog) EpochAt(offset int64) int32 { return l.log().EpochAt(offset) }

func (l LocalLog) CleanedOffset() int64 { return l.log().CleanedOffset() }

func (l LocalLog) LayoutVersion() int64 { return l.log().LayoutVersion() }

func (l LocalLog) SizeFrom(offset int64) (bytes int64, closed bool) { return l.log().SizeFrom(offset) }

func (l LocalLog) FirstRetainedOffset(retentionMs, retentionBytes, limit int64) int64 {
	return l.log().FirstRetainedOffset(retentionMs, retentionBytes, limit)
}

// Read returns at least one batch, if any from offset on ends below limit. If stable is set, the limit must not be
// beyond the last stable offset, and Read also lists the aborted transactions.
func (l LocalLog) Read(offset, limit int64, maxBytes int, stable bool) (records storage.Slice, aborted []storage.AbortedRange, err error) {
	if stable {
		records, aborted, err = l.log().ReadStable(offset, limit, maxBytes)
	} else {
		records, err = l.log().Read(offset, limit, maxBytes, true)
	}
	records, err = l.leader.recordsIfCurrent(records, err)
	return records, aborted, err
}

// KeepTombstones suspends their removal, as a follower that is catching up does, until it is called with false.
func (l LocalLog) KeepTombstones(keep bool) {
	p := l.leader.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	l.leader.copyingToStore = keep
	l.leader.updateTombstoneRetention()
}

// DeleteBefore starts to delete the replicas' records below offset, which the store holds or no longer needs. It
// does nothing until the leader reads from the store.
func (l LocalLog) DeleteBefore(offset int64) error {
	p := l.leader.partition
	if !p.lockUnlessHung() {
		return p.manager.hungError(p.disk())
	}
	defer p.mu.Unlock()
	if !l.leader.IsCurrent() || !l.leader.Settings().Tiered {
		return l.leader.errIfCurrent(nil)
	}
	return l.leader.raiseLogStart(min(offset, l.leader.HighWatermark()))
}

// Restore appends whole batches of a backup at their own offsets, and returns the new log end offset. It changes their
// leader epochs in place.
func (l LocalLog) Restore(batches []byte) (int64, error) {
	l.leader.assignEpoch(batches)
	l.leader.partition.mu.Lock()
	defer l.leader.partition.mu.Unlock()
	if !l.leader.Mirror().Restoring() {
		return 0, kerr.NotLeaderForPartition
	}
	return l.leader.writeCopied(batches, nil)
}
