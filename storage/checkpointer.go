package storage

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/workqueue"
)

const (
	// checkpointerInterval is the time between two rounds. A log's flush.ms may shorten it, down to
	// minCheckpointerInterval.
	checkpointerInterval    = time.Second
	minCheckpointerInterval = 5 * time.Millisecond
	// checkpointWorkers limits the checkpoints that compete with appends for one disk.
	checkpointWorkers = 8
	// A log with at least pacedReplayBytes to replay is checkpointed at the pace of the directory's
	// writeback, by one of pacedWorkers. Pacing ends at overdueFactor times the limits on replay.
	pacedReplayBytes = 256 << 10
	pacedWorkers     = 2
	overdueFactor    = 2
	// idleAfter is how long after its last use a log gives up its buffers and open files.
	idleAfter = 30 * time.Second

	// A log is checkpointed checkpointAfter its first unsaved change, or checkpointAfterQuiet its
	// last append. A checkpoint takes several syncs, so a log with less than smallReplayBytes to
	// replay waits for smallCheckpointAfter instead.
	checkpointAfter      = time.Minute
	checkpointAfterQuiet = 3 * time.Second
	smallReplayBytes     = 1 << 20
	smallCheckpointAfter = 5 * time.Minute
	// maxQueuedByAge limits the checkpoints that are queued only because of their age. It spreads
	// out those of logs that were all written at the same time, and keeps the queue short.
	maxQueuedByAge = 128

	// totalReplayFactor is how many times Options.checkpointBytes all of a broker's logs together
	// may have to replay after a crash.
	totalReplayFactor = 4
)

// replayTotal is the sum, over all checkpointers, of what each found in its last round.
type replayTotal struct{ bytes, logs atomic.Int64 }

// checkpointer does the deferred writing for the logs of one directory. It checkpoints them, so that
// recovery stays short, flushes them by flush.ms, makes new log start offsets durable, and releases
// the buffers of idle logs.
//
// It watches only logs that have changed lately, so an idle log costs nothing. Its rounds take no log's
// lock and leave all I/O to workers, so a log that waits for the disk delays no other.
type checkpointer struct {
	options   *Options
	guard     *diskguard.Guard
	syncQueue *workqueue.Queue[*Log]
	tasks     *workqueue.Queue[checkpointTask]
	paced     *workqueue.Queue[checkpointTask]
	pacer     *writebackPacer
	total     *replayTotal
	// wakeUp starts a round before the interval is over.
	wakeUp chan struct{}
	// draining makes the workers skip what closing the logs will do anyway.
	draining atomic.Bool

	mu    sync.Mutex
	added []*Log // the logs to watch from the next round on

	// Only run uses the remaining fields.
	watched []*Log
	quiet   quietLogs
	// replayBytes and replayLogs are this directory's share of total.
	replayBytes, replayLogs int64
}

// checkpointTask is one piece of work for a checkpointer's workers.
type checkpointTask struct {
	log  *Log
	kind taskKind
}

type taskKind int

const (
	taskCheckpoint taskKind = iota
	taskAdvanceLogStart
	taskReleaseIdle
	taskWriteBack
	taskSyncFlushNote
)

func newCheckpointer(options *Options, guard *diskguard.Guard, syncQueue *workqueue.Queue[*Log], total *replayTotal) *checkpointer {
	c := &checkpointer{options: options, guard: guard, syncQueue: syncQueue, total: total, wakeUp: make(chan struct{}, 1)}
	c.tasks, c.paced, c.pacer = workqueue.New(checkpointWorkers, c.runTask), workqueue.New(pacedWorkers, c.runPaced), newWritebackPacer()
	return c
}

// queueCheckpoint has a log that has that many bytes to replay checkpointed.
func (c *checkpointer) queueCheckpoint(l *Log, replayBytes int64) {
	if replayBytes >= pacedReplayBytes && !c.isOverdue(l) {
		c.paced.SubmitIfAbsent(checkpointTask{l, taskCheckpoint})
	} else {
		c.tasks.SubmitIfAbsent(checkpointTask{l, taskCheckpoint})
	}
}

func (c *checkpointer) isOverdue(l *Log) bool {
	limit := overdueFactor * c.options.checkpointBytes
	return l.local.dirty.replayBytes.Load() >= limit || c.total.bytes.Load() >= totalReplayFactor*limit
}

// runPaced skips a log that has had a checkpoint since it was queued.
func (c *checkpointer) runPaced(task checkpointTask) error {
	l := task.log
	overdue := func() bool { return c.isOverdue(l) }
	switch {
	case c.draining.Load() || l.local.dirty.replayBytes.Load() < pacedReplayBytes:
		return nil
	case task.kind == taskWriteBack:
		return l.writeBack(overdue)
	}
	return l.pacedCheckpoint(overdue)
}

func (c *checkpointer) runTask(task checkpointTask) error {
	switch l := task.log; {
	case task.kind == taskAdvanceLogStart:
		return l.advanceLogStart(func(v view) int64 { return v.requestedStart })
	case c.draining.Load():
		return nil
	case task.kind == taskCheckpoint:
		return l.checkpoint()
	case task.kind == taskSyncFlushNote:
		return l.syncFlushNote()
	default:
		return l.update((*localLog).releaseIdle)
	}
}

// drain waits for the queued tasks, before the logs are closed.
func (c *checkpointer) drain() {
	c.draining.Store(true)
	c.paced.Wait()
	c.tasks.Wait()
}

// watch follows every change to a log. For a log that is already watched it is one atomic load.
func (c *checkpointer) watch(l *Log) {
	if l.watched.Load() || l.watched.Swap(true) {
		return
	}
	c.mu.Lock()
	c.added = append(c.added, l)
	c.mu.Unlock()
	c.onFlushMs(l.config.Load().FlushMs)
}

// onFlushMs starts a round at once if a watched log's flush.ms is too short to wait for the next.
func (c *checkpointer) onFlushMs(flushMs int64) {
	if flushMs < checkpointerInterval.Milliseconds() {
		notify.Poke(c.wakeUp)
	}
}

// onAppend starts a round at once if an append of size bytes has taken a log to the limit of what
// it may have to replay.
func (c *checkpointer) onAppend(size, replayBytes int64) {
	c.pacer.appended.Add(size)
	if limit := c.options.checkpointBytes; replayBytes >= limit && replayBytes-size < limit {
		notify.Poke(c.wakeUp)
	}
}

func (c *checkpointer) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		case <-c.wakeUp:
		}
		timer.Reset(c.round())
	}
}

// round queues what each watched log needs, and returns the time until the next round.
func (c *checkpointer) round() time.Duration {
	c.guard.Expire()
	c.pacer.adjust()
	c.mu.Lock()
	added := c.added
	c.added = nil
	c.mu.Unlock()
	for _, l := range added {
		c.quiet.remove(l)
	}
	c.watched = append(c.watched, added...)

	now, limit := c.options.nowMs(), c.replayLimit()
	byAge, pauseMs := maxQueuedByAge-c.tasks.Len()-c.paced.Len(), checkpointerInterval.Milliseconds()
	var replayBytes int64
	c.watched = slices.DeleteFunc(c.watched, func(l *Log) bool {
		if !c.isInChargeOf(l) {
			return true
		}
		// Flushing at half of flush.ms, in rounds half of flush.ms apart, keeps every append within it.
		halfFlushMs := l.config.Load().FlushMs / 2
		pauseMs = min(pauseMs, halfFlushMs)
		if l.local.flushes.olderThan(halfFlushMs, now) && l.FlushedOffset() < l.LogEndOffset() {
			c.syncQueue.SubmitIfAbsent(l)
		}

		dirty := &l.local.dirty
		dirty.noteHighWatermark(l.HighWatermark())
		bytes := dirty.replayBytes.Load()
		replayBytes += bytes
		switch {
		case dirty.urgent.Load() || bytes >= limit:
			c.queueCheckpoint(l, bytes)
		case byAge > 0 && dirty.dueByAge(now):
			byAge--
			c.queueCheckpoint(l, bytes)
		case byAge > 0 && l.local.flushes.noteDue(now):
			byAge--
			c.tasks.SubmitIfAbsent(checkpointTask{l, taskSyncFlushNote})
		case dirty.dueForWriteback(now):
			c.paced.SubmitIfAbsent(checkpointTask{l, taskWriteBack})
		case dirty.becameIdle(now):
			c.tasks.SubmitIfAbsent(checkpointTask{l, taskReleaseIdle})
		case l.isQuiet():
			replayBytes -= bytes
			c.unwatch(l)
			return true
		}
		return false
	})
	if len(c.watched) < cap(c.watched)/4 {
		c.watched = slices.Clone(c.watched)
	}
	for _, l := range c.quiet.takeDue(now, limit, byAge, c.isInChargeOf) {
		c.queueCheckpoint(l, l.local.dirty.replayBytes.Load())
	}
	replayBytes, replayLogs := replayBytes+c.quiet.bytes, int64(len(c.watched))+c.quiet.withBytes
	c.total.bytes.Add(replayBytes - c.replayBytes)
	c.total.logs.Add(replayLogs - c.replayLogs)
	c.replayBytes, c.replayLogs = replayBytes, replayLogs
	return max(time.Duration(pauseMs)*time.Millisecond, minCheckpointerInterval)
}

// isInChargeOf is false for a log that is closed, or that has moved and so is watched in its new directory.
func (c *checkpointer) isInChargeOf(l *Log) bool {
	return l.writable() == nil && l.LogDir().checkpointer == c
}

// replayLimit returns the bytes to replay at which a log is checkpointed. While the broker's logs
// together have too much to replay, it is lowered to their mean.
func (c *checkpointer) replayLimit() int64 {
	limit := c.options.checkpointBytes
	if total := c.total.bytes.Load(); total > totalReplayFactor*limit {
		return min(limit, total/max(1, c.total.logs.Load()))
	}
	return limit
}

// unwatch looks at the log once more, because a change just before the flag was cleared found the
// log still watched.
func (c *checkpointer) unwatch(l *Log) {
	l.watched.Store(false)
	if !l.isQuiet() {
		l.LogDir().checkpointer.watch(l)
	} else if l.local.dirty.unsaved(l.HighWatermark()) {
		c.quiet.add(l)
	}
}
