package replication

import "sync/atomic"

// leaderFlushes is what a Leader knows of its log's flushes, which run while the followers fetch.
type leaderFlushes struct {
	// onFlushed is Leader.onFlushed, bound once so that a request allocates nothing.
	onFlushed func(error)
	// requestedEnd is the log end offset at the last request, or -1. It is guarded by partition.mu.
	requestedEnd int64
	// epochFlushed means that a flush has finished in this epoch, and so has saved the epoch's start.
	epochFlushed atomic.Bool
	// appending is set while an append, which may wait for the disk, holds partition.mu.
	appending atomic.Bool
	// countPending is set while a goroutine waits for partition.mu to count a flush.
	countPending atomic.Bool
}

// countOwnLog lets the leader's own log count towards acknowledgements: up to its end, or as far as
// it has been flushed. It requests a flush of the rest, or leaves that to burst unless that is nil.
// The caller holds partition.mu.
func (l *Leader) countOwnLog(burst *AppendBurst) {
	p, s := l.partition, &l.flushes
	stored := p.log.LogEndOffset()
	if p.mustFlushBeforeAck() {
		// With flush.messages=1 every append needs a flush. Otherwise the one under way may be enough.
		if stored > s.requestedEnd && (l.Settings().FlushMessages == 1 || p.log.FlushedOffset() >= s.requestedEnd) {
			s.requestedEnd = stored
			burst.requestFlush(l)
		}
		if !s.epochFlushed.Load() {
			return
		}
		stored = p.log.FlushedOffset()
	}
	l.tracker.Stored(stored)
	l.publishOffsets()
}

// onFlushed is called by a goroutine that flushes for the whole log directory, and so must not wait for
// partition.mu. If that is held, it leaves the counting to an append under way, or else to a goroutine.
func (l *Leader) onFlushed(err error) {
	p, s := l.partition, &l.flushes
	if err != nil {
		return // Storage reports a failure itself.
	}
	s.epochFlushed.Store(true)
	if p.mu.TryLock() {
		l.countFlushAndUnlock()
	} else if !s.appending.Load() && !s.countPending.Swap(true) {
		go func() { // It needs only the lock, and so ends even if the ReplicaManager has been closed.
			p.mu.Lock()
			s.countPending.Store(false)
			l.countFlushAndUnlock()
		}()
	}
}

func (l *Leader) countFlushAndUnlock() {
	defer l.partition.mu.Unlock()
	if l.IsCurrent() {
		l.countOwnLog(nil)
	}
}
