package storage

import (
	"math"
	"slices"
)

// maxQuietPerRound limits the checkpoints of quiet logs. After a failover all logs may need one, and nothing
// waits for them, so they must not keep an idle broker busy.
const maxQuietPerRound = 16

// isQuiet reports whether the log needs nothing from the checkpointer, or only a checkpoint in some minutes.
func (l *Log) isQuiet() bool {
	dirty, flushes := &l.local.dirty, &l.local.flushes
	if dirty.since.Load() == 0 && dirty.unsaved(l.HighWatermark()) {
		return false // No round has seen the new high watermark.
	}
	awaitsFlush := l.config.Load().FlushMs < math.MaxInt64 && l.FlushedOffset() < l.LogEndOffset()
	return dirty.lastAppend.Load() == 0 && !dirty.urgent.Load() && dirty.replayBytes.Load() < smallReplayBytes &&
		flushes.noteUnsyncedSince.Load() == 0 && !awaitsFlush
}

// quietLogs holds the quiet logs that have unsaved changes. There may be very many, so they are looked at only
// once in idleAfter. It belongs to the checkpointer's goroutine.
type quietLogs struct {
	// replayBytes holds what each log had to replay when it was added. bytes is the sum, and withBytes counts
	// the logs that add to it.
	replayBytes      map[*Log]int64
	bytes, withBytes int64
	// due lists those that the last look found due, at lookedAt.
	due      []*Log
	lookedAt int64
}

func (q *quietLogs) add(l *Log) {
	if q.remove(l); q.replayBytes == nil {
		q.replayBytes = map[*Log]int64{}
	}
	bytes := l.local.dirty.replayBytes.Load()
	q.replayBytes[l], q.bytes, q.withBytes = bytes, q.bytes+bytes, q.withBytes+min(bytes, 1)
}

// remove reports whether the log was there.
func (q *quietLogs) remove(l *Log) bool {
	bytes, found := q.replayBytes[l]
	q.bytes, q.withBytes = q.bytes-bytes, q.withBytes-min(bytes, 1)
	if delete(q.replayBytes, l); len(q.replayBytes) == 0 {
		q.replayBytes = nil // A map never shrinks.
	}
	return found
}

// takeDue removes and returns the logs to checkpoint now: those with replayLimit bytes to replay, and up to room of
// those that have waited long enough. It drops the logs that need no checkpoint any more.
func (q *quietLogs) takeDue(now, replayLimit int64, room int, isOurs func(*Log) bool) (taken []*Log) {
	if now-q.lookedAt >= idleAfter.Milliseconds() || now < q.lookedAt {
		q.due, q.lookedAt = nil, now
		const mostDue = maxQuietPerRound * int(2*idleAfter/checkpointerInterval)
		for l, bytes := range q.replayBytes {
			switch dirty := &l.local.dirty; {
			case !isOurs(l) || !dirty.unsaved(l.HighWatermark()):
				q.remove(l)
			case bytes >= replayLimit:
				q.remove(l)
				taken = append(taken, l)
			case len(q.due) < mostDue && dirty.dueByAge(now):
				q.due = append(q.due, l)
			}
		}
	}
	count := max(0, min(room, maxQuietPerRound, len(q.due)))
	for _, l := range q.due[:count] {
		if q.remove(l) {
			taken = append(taken, l)
		}
	}
	q.due = slices.Delete(q.due, 0, count)
	return taken
}
