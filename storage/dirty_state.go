package storage

import (
	"sync/atomic"
	"time"
)

// dirtyState describes what has changed in a log since its last checkpoint. The fields are atomic
// because the checkpointer reads them without the log's lock. If it sees a mix of old and new
// values, the worst result is a needless checkpoint, or one that comes a round late.
type dirtyState struct {
	now func() time.Time
	// onChange asks the checkpointer to watch the log.
	onChange func()

	since              atomic.Int64 // the time of the first unsaved change, or 0
	lastAppend         atomic.Int64 // the time of the last append, or 0 once the log is idle
	replayBytes        atomic.Int64 // the bytes of batches past the recovery point
	savedHighWatermark atomic.Int64
	// writtenBackAt is the time of the last writeback, and writtenBackBytes what replayBytes was then.
	writtenBackAt, writtenBackBytes atomic.Int64
	// urgent asks for a checkpoint in the checkpointer's next round.
	urgent atomic.Bool
}

// mark notes a change that the next checkpoint should save.
func (d *dirtyState) mark() {
	if d.since.Load() == 0 {
		d.since.Store(d.now().UnixMilli())
	}
	d.onChange()
}

func (d *dirtyState) onAppend(size, now int64) {
	d.replayBytes.Add(size)
	d.lastAppend.Store(now)
	d.mark()
}

// noteHighWatermark marks the log if its high watermark has moved. The checkpointer calls it, which
// spares the produce path a look at the clock.
func (d *dirtyState) noteHighWatermark(highWatermark int64) {
	if highWatermark != d.savedHighWatermark.Load() {
		d.mark()
	}
}

// reset follows the capture of a checkpoint.
func (d *dirtyState) reset(highWatermark int64) {
	d.savedHighWatermark.Store(highWatermark)
	d.urgent.Store(false)
	d.since.Store(0)
	d.replayBytes.Store(0)
	d.writtenBackBytes.Store(0)
}

func (d *dirtyState) onWriteback() {
	d.writtenBackAt.Store(d.now().UnixMilli())
	d.writtenBackBytes.Store(d.replayBytes.Load())
}

// dueForWriteback reports whether enough bytes have waited long enough to be written back.
func (d *dirtyState) dueForWriteback(now int64) bool {
	return d.replayBytes.Load()-d.writtenBackBytes.Load() >= pacedReplayBytes &&
		now-max(d.since.Load(), d.writtenBackAt.Load()) >= writebackAfter.Milliseconds()
}

func (d *dirtyState) unsaved(highWatermark int64) bool {
	return d.since.Load() != 0 || d.savedHighWatermark.Load() != highWatermark
}

// dueByAge reports whether the unsaved changes have waited long enough for a checkpoint.
func (d *dirtyState) dueByAge(now int64) bool {
	since := d.since.Load()
	if since == 0 {
		return false
	}
	if d.replayBytes.Load() < smallReplayBytes {
		return now-since >= smallCheckpointAfter.Milliseconds()
	}
	return now-since >= checkpointAfter.Milliseconds() || now-d.lastAppend.Load() >= checkpointAfterQuiet.Milliseconds()
}

// becameIdle reports whether the log still holds buffers although its last append is long past.
func (d *dirtyState) becameIdle(now int64) bool {
	last := d.lastAppend.Load()
	return last != 0 && now-last >= idleAfter.Milliseconds()
}
