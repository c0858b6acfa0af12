package storage

import "cmp"

// Flush makes durable everything that was appended before the call, and the leader epoch history.
// Appends go on meanwhile. A caller that holds a lock, or has many logs, uses RequestFlush instead.
func (l *Log) Flush() error {
	stream := l.local.stream.Load()
	if stream == nil || stream.NeedsSync() {
		if err := l.syncFiles(); err != nil {
			return err
		}
	}
	result := make(chan error, 1)
	if !l.awaitJournal(func(err error) { result <- err }) {
		return l.writable()
	}
	return <-result
}

// awaitJournal has done called once the log's entries in the journal are durable. It returns false
// instead if the log does not use the journal, or is closed.
func (l *Log) awaitJournal(done func(error)) bool {
	stream := l.local.anyStream()
	if stream == nil || l.closed.Load() {
		return false
	}
	stream.WhenDurable(done)
	return true
}

// syncFiles syncs the log's own files, or takes a checkpoint if that would not be enough.
func (l *Log) syncFiles() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	l.mu.Lock()
	flushes := &l.local.flushes
	stream := l.local.stream.Load()
	if flushes.needsCheckpoint || stream == nil && l.local.wantedJournal() != nil {
		l.mu.Unlock()
		return l.checkpointWith(nil)
	}
	if stream != nil && !stream.NeedsSync() {
		l.mu.Unlock()
		return nil
	}
	plan, end, flushesAll := l.local.beginFlush(), l.local.end(), flushes.beforeEveryAck
	l.mu.Unlock()
	err := flushes.sync(plan, l.local.files)
	if err == nil && stream == nil {
		err = l.local.noteFlushed(end, flushesAll)
	}
	if err == nil {
		flushes.finish(plan)
	}
	return l.fail(err)
}

// RequestFlush asks for a Flush, and returns at once. Usually the journal has all the log's changes, and
// the request only waits for its next sync. Otherwise the log waits in the directory's sync queue, where
// all its requests share one sync.
//
// Unless done is nil, another goroutine calls it exactly once, when the Flush is over. It may take the
// caller's locks and request another flush, but must not wait for one, or for any I/O.
func (l *Log) RequestFlush(done func(error)) {
	stream := l.local.stream.Load()
	switch {
	case done == nil:
		l.LogDir().syncQueue.Submit(l, nil)
	case stream != nil && !l.closed.Load() && !stream.NeedsSync():
		stream.WhenDurable(done)
	default:
		l.LogDir().syncQueue.Submit(l, func(err error) {
			if err != nil || !l.awaitJournal(done) {
				done(cmp.Or(err, l.writable()))
			}
		})
	}
}

// FlushAll flushes logs in parallel, through their directories' sync queues, and waits for them all.
func FlushAll(logs []*Log) (err error) {
	if len(logs) == 0 {
		return nil
	}
	results := make(chan error, len(logs))
	done := func(err error) { results <- err }
	for _, l := range logs {
		l.RequestFlush(done)
	}
	for range logs {
		err = cmp.Or(err, <-results)
	}
	return err
}

// FlushedOffset returns the offset below which every record survives a power cut.
func (l *Log) FlushedOffset() int64 { return l.local.flushes.flushed.Load() }

// FlushDue reports whether an append has reached a flush.messages above 1, and no flush has covered
// that append yet. Until then the caller acknowledges neither it nor a later one.
func (l *Log) FlushDue() bool { return l.local.flushes.dueEnd.Load() > l.FlushedOffset() }

// MarkerUnflushed reports whether a power cut could lose the marker that ends a transaction.
func (l *Log) MarkerUnflushed() bool { return l.local.flushes.markerEnd.Load() > l.FlushedOffset() }

// GapUnflushed reports whether a crash could cut the log off where it skips offsets. Past the
// recovery point, loading cannot tell such a gap from a corrupt base offset.
func (l *Log) GapUnflushed() bool {
	return l.local.flushes.gapEnd.Load() > l.local.flushes.recoveryPoint.Load()
}

// FlushedAllAcknowledged reports whether the log, as Open found it, must hold all that it ever
// acknowledged, even after a crash. That is so if it has run with flush.messages=1 since its last
// checkpoint and has no corruption. A log that does not use the journal must have no torn tail either.
func (l *Log) FlushedAllAcknowledged() bool { return l.flushedAllAtOpen }
