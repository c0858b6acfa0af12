package raftfsm

import (
	"errors"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// The library takes a snapshot after a number of entries, whatever their size, and the database file never
// shrinks. A client that sends large requests could so make it fill the disk. The log is therefore also
// compacted after a number of bytes, and then keeps only a few entries. That number grows with the metadata,
// so that writing snapshots costs no more than writing the entries.
const (
	compactAfterBytes         = 32 << 20
	snapshotBytesPerPartition = 64
	fewTrailingLogs           = 4
	snapshotRetryDelay        = 10 * time.Second
)

// compactLargeLog runs until the Log closes.
func (l *Log) compactLargeLog() {
	isLarge := func() bool {
		return l.fsm.sinceSnapshot.Load() >= max(compactAfterBytes, snapshotBytesPerPartition*int64(l.Image().PartitionCount()))
	}
	for notify.Until(l.ctx, l.Changed, isLarge) == nil && l.ctx.Err() == nil {
		usual := l.setTrailingLogs(fewTrailingLogs)
		err := l.raft.Snapshot().Error() // The library logs a failure.
		l.setTrailingLogs(usual)
		if err != nil {
			notify.Sleep(l.ctx, snapshotRetryDelay, nil)
		}
	}
}

// setTrailingLogs sets how many entries a snapshot leaves in the log, and returns the previous number.
func (l *Log) setTrailingLogs(entries uint64) (previous uint64) {
	config := l.raft.ReloadableConfig()
	previous, config.TrailingLogs = config.TrailingLogs, entries
	_ = l.raft.ReloadConfig(config) // The configuration is known to be valid.
	return previous
}

// maxGrowthStep is the most by which the database file grows at once. A smaller file doubles.
const maxGrowthStep = 16 << 20

// PendingBytes returns an upper bound on the space that the store may take at any moment: the next growth
// of its database, and the next snapshot, which is written beside the present one. It reads the disk.
func (l *Log) PendingBytes() (int64, error) {
	entries := l.fsm.sinceSnapshot.Load()
	newest, err := l.snapshots.Newest()
	size, sizeErr := l.store.options.Env.FS.Size(l.store.options.path())
	return newest.Size + entries + min(size, maxGrowthStep), errors.Join(err, sizeErr)
}
