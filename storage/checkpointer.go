package storage

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const (
	// checkpointerInterval lies between rounds, unless a log's FlushMs needs them closer.
	checkpointerInterval    = time.Second
	minCheckpointerInterval = 5 * time.Millisecond
	// parallelChores bounds the flushes and checkpoints that compete with appends for the disk.
	parallelChores = 8
	// idleAfter is when a log gives up its buffers and open files.
	idleAfter = 30 * time.Second

	// A checkpoint takes several syncs, so a log with little to replay gets one less often.
	smallReplayBytes     = 1 << 20
	smallCheckpointAfter = 5 * time.Minute
	checkpointAfter      = time.Minute
	checkpointAfterQuiet = 3 * time.Second
	// totalReplayFactor is how many times checkpointBytes all logs together may have to replay.
	totalReplayFactor = 4
	// stalePerRound spreads out the checkpoints of logs that were all written at the same time.
	stalePerRound = 128
)

// care is a log's standing with the caretaker, which visits only the logs that are awake.
type care struct {
	awake atomic.Bool
	busy  atomic.Bool // a chore is running
	next  *Log        // in Store.awake
}

// wake is one load for a log that is awake, and takes no lock for one that is not.
func (l *Log) wake() {
	if l.care.awake.Load() || l.care.awake.Swap(true) {
		return
	}
	for pushed := false; !pushed; pushed = l.manager.awake.CompareAndSwap(l.care.next, l) {
		l.care.next = l.manager.awake.Load()
	}
	if l.config.Load().FlushMs < checkpointerInterval.Milliseconds() {
		notify.Poke(l.manager.attention)
	}
}

// takeCare flushes by time, moves recovery points, and puts idle logs to sleep.
func (m *LogManager) takeCare(ctx context.Context) {
	c := checkpointer{store: m}
	c.chores.SetLimit(parallelChores)
	defer func() { _ = c.chores.Wait() }() // the store has reported any failure
	rounds, sweeps := time.NewTimer(0), time.NewTicker(idleAfter)
	defer rounds.Stop()
	defer sweeps.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-sweeps.C:
			m.files.CloseIdle()
			continue
		case <-rounds.C:
		case <-m.attention:
		}
		rounds.Reset(c.round(ctx))
	}
}

type checkpointer struct {
	store  *LogManager
	logs   []*Log
	chores errgroup.Group
	// backlog sums what this round's logs have to replay. If the last round's sum was too much,
	// heavy is its mean, and the logs that reach it get a checkpoint.
	backlog, heavy int64
	stale          int // checkpoints that this round has started because of their age
}

// round returns the time until the next.
func (c *checkpointer) round(ctx context.Context) time.Duration {
	for _, dir := range c.store.dirs {
		dir.guard.Expire()
	}
	for l := c.store.awake.Swap(nil); l != nil; l, l.care.next = l.care.next, nil {
		c.logs = append(c.logs, l)
	}
	limit := c.store.options.checkpointBytes
	if c.heavy = limit; c.backlog > totalReplayFactor*limit {
		c.heavy = min(limit, c.backlog/int64(max(1, len(c.logs))))
	}
	c.backlog, c.stale = 0, 0
	pause := checkpointerInterval.Milliseconds()
	c.logs = slices.DeleteFunc(c.logs, func(l *Log) bool {
		// Rounds at half the interval keep every append within it.
		flushMs := l.config.Load().FlushMs
		pause = min(pause, flushMs/2)
		if l.care.busy.Load() || ctx.Err() != nil {
			return false
		}
		chore, asleep := c.review(l, flushMs/2, c.store.now())
		if chore != nil {
			l.care.busy.Store(true)
			c.chores.Go(func() error {
				defer l.care.busy.Store(false)
				return chore()
			})
		}
		return asleep
	})
	return max(time.Duration(pause)*time.Millisecond, minCheckpointerInterval)
}

// review picks what the log needs now. One that will need nothing more falls asleep.
func (c *checkpointer) review(l *Log, flushAfterMs, now int64) (chore func() error, asleep bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writable() != nil {
		return nil, true
	}
	if l.savedCommitted != l.HighWatermark() {
		l.touch()
	}
	c.backlog += l.unsavedBytes
	switch {
	case l.urgent || l.unsavedBytes >= c.heavy:
		return l.checkpoint, false
	case l.stale(now) && c.stale < stalePerRound:
		c.stale++
		return l.checkpoint, false
	case l.unflushedSince != 0 && now-l.unflushedSince >= flushAfterMs:
		return l.Flush, false
	case l.lastAppend != 0 && now-l.lastAppend >= idleAfter.Milliseconds():
		return l.releaseIdle, false
	case l.lastAppend != 0 || l.unsavedSince != 0:
		return nil, false
	}
	l.care.awake.Store(false)
	if l.savedCommitted != l.HighWatermark() { // Commit takes no lock
		l.wake()
	}
	return nil, true
}

// stale reports whether a checkpoint is due by time.
func (b *dirtyState) stale(now int64) bool {
	if b.unsavedBytes < smallReplayBytes {
		return b.unsavedSince != 0 && now-b.unsavedSince >= smallCheckpointAfter.Milliseconds()
	}
	return now-b.unsavedSince >= checkpointAfter.Milliseconds() || now-b.lastAppend >= checkpointAfterQuiet.Milliseconds()
}

// releaseIdle gives up what only a busy log needs.
func (l *Log) releaseIdle() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	l.tail, l.lastAppend = segment.Tail{}, 0
	return l.logDir.fail(l.active().ReleaseBuffers())
}
