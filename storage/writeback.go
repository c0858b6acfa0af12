package storage

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Left alone, unsynced segments pile up until the kernel or a checkpoint sends gigabytes to the disk at once,
// and every sync that a producer waits for then queues behind them. So a busy log is written back in small
// steps, at a rate that follows that of the directory's appends: every writebackAfter, and before each
// checkpoint that nobody waits for.
const (
	writebackAfter     = 5 * time.Second
	writebackStepBytes = 1 << 20
	// The rate is writebackFactor times that of the appends, and at least minWritebackRate bytes a second.
	writebackFactor  = 2.5
	minWritebackRate = 32 << 20
)

// writebackPacer limits the rate of one directory's writeback.
type writebackPacer struct {
	limit *rate.Limiter
	// appended counts the bytes since measuredAt, which only adjust uses.
	appended   atomic.Int64
	measuredAt time.Time
}

func newWritebackPacer() *writebackPacer {
	return &writebackPacer{limit: rate.NewLimiter(minWritebackRate, writebackStepBytes), measuredAt: time.Now()}
}

// adjust sets the rate from the recent appends. One goroutine calls it regularly.
func (p *writebackPacer) adjust() {
	if elapsed := time.Since(p.measuredAt); elapsed >= checkpointerInterval/2 {
		p.measuredAt = p.measuredAt.Add(elapsed)
		p.limit.SetLimit(rate.Limit(max(minWritebackRate, writebackFactor*float64(p.appended.Swap(0))/elapsed.Seconds())))
	}
}

// charge waits until a step of that many bytes is within the rate.
func (p *writebackPacer) charge(bytes int64) {
	time.Sleep(p.limit.ReserveN(time.Now(), int(bytes)).Delay())
}

// pacedCheckpoint writes the log back, and then takes a checkpoint.
func (l *Log) pacedCheckpoint(urgent func() bool) error {
	if err := l.writeBack(urgent); err != nil {
		return err
	}
	return l.checkpoint()
}

// writeBack writes the log back at the directory's pace, until it has caught up or urgent returns true.
func (l *Log) writeBack(urgent func() bool) error {
	defer l.local.dirty.onWriteback()
	for c := l.LogDir().checkpointer; !urgent() && !c.draining.Load(); {
		written, err := l.writeBackStep()
		if err != nil {
			return err
		}
		if c.pacer.charge(written); written < writebackStepBytes {
			break
		}
	}
	return nil
}

// writeBackStep writes back the oldest bytes that need it, and returns how many there were. It holds
// checkpointMu, so that no sync can succeed between a failure here and that of the directory.
func (l *Log) writeBackStep() (written int64, err error) {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.writable(); err != nil {
		return 0, err
	}
	for _, s := range l.view().segments.From(l.local.flushes.synced.Load()) {
		n, err := s.File().WriteBack(writebackStepBytes - written)
		if written += n; err != nil || written == writebackStepBytes {
			return written, l.fail(err)
		}
	}
	return written, nil
}
