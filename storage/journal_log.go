package storage

import (
	"cmp"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/storage/internal/journal"
)

// A log uses its directory's journal while it has flush.messages=1. It begins to with its creation or
// with a checkpoint, and ceases to with a checkpoint. So its log.state always says whether recovery must
// look in the journal, and from which entry on.

// journalPosition ties a checkpoint to the journal entries that follow it.
type journalPosition struct {
	JournalID uint64 `cbor:"1,keyasint"`
	Key       uint64 `cbor:"2,keyasint"`
	// Sequence is that of the last entry that the checkpoint includes.
	Sequence uint64 `cbor:"3,keyasint"`
	// DirName keeps a copy of the log under another name from taking the entries.
	DirName string `cbor:"4,keyasint"`
}

// journalState is a log's connection to the journal.
type journalState struct {
	dirJournal *dirJournal
	journalLog journal.Log
	// stream is nil unless the log uses the journal. It changes under Log.checkpointMu and Log.mu.
	stream atomic.Pointer[journal.Stream]
	// leaving is a stream that takes no batches, and that the log needs until its next checkpoint is
	// durable. It is the log's former stream, or one with only the creation and epochs of an unsynced log.
	leaving atomic.Pointer[journal.Stream]
	// creationJournaled means that the log was created with a stream.
	creationJournaled bool
	// leavingDir keeps a log that is about to change directories out of the journal.
	leavingDir bool
}

// journaledLog implements journal.Log, whose methods are of no use to a Log's callers.
type journaledLog struct{ log *Log }

func (j journaledLog) Flushed() *atomic.Int64 { return &j.log.local.flushes.flushed }

func (j journaledLog) Checkpoint(urgent func() bool) error { return j.log.pacedCheckpoint(urgent) }

// wantedJournal returns the journal that the log should use, or nil.
func (l *localLog) wantedJournal() *journal.Journal {
	if !l.flushes.beforeEveryAck || l.leavingDir {
		return nil
	}
	return l.dirJournal.current.Load()
}

// anyStream returns a stream whose entries the log needs, or nil.
func (s *journalState) anyStream() *journal.Stream { return cmp.Or(s.stream.Load(), s.leaving.Load()) }

// beginStream puts the creation of a log in the journal, so that it needs no sync of its own. It does so
// for an unsynced log too, which may lose records in a power cut but must not count as a lost replica.
func (l *localLog) beginStream() {
	j := l.dirJournal.current.Load()
	if j == nil {
		return
	}
	dir, _ := filepath.Rel(l.dirJournal.logDir.path, l.files.dir) // Both paths are absolute.
	stream := j.Begin(l.journalLog, frame.Seal(createdLog{l.id.TopicID, dir, l.flushes.beforeEveryAck}))
	if l.creationJournaled = true; l.flushes.beforeEveryAck {
		l.stream.Store(stream)
		l.flushes.needsCheckpoint = false
	} else {
		l.leaving.Store(stream)
	}
}

// WhenCreated has done called, on another goroutine or at once, when a power cut can no longer take the
// log's directory away. Without a journal, that takes a flush, which it spares an unsynced log.
func (l *Log) WhenCreated(done func(error)) {
	if l.config.Load().FlushMessages == 1 {
		l.RequestFlush(done)
	} else if !l.awaitJournal(done) {
		done(nil)
	}
}

// joinOrLeaveJournal is the first step of a checkpoint.
func (l *localLog) joinOrLeaveJournal() {
	if !l.flushes.beforeEveryAck || l.leavingDir {
		l.leaving.Store(l.anyStream())
		l.stream.Store(nil)
	} else if j := l.wantedJournal(); j != nil && l.stream.Load() == nil {
		l.stream.Store(j.Join(l.journalLog, l.end()))
	}
}

// leaveJournal keeps the log out of the journal until allowJournal, so that it can leave its directory.
// When it returns, recovery will not create the log again where it is now, and the journal's goroutine has
// answered the log's requests for a flush, so a pause of the log cannot hold it up.
func (l *Log) leaveJournal() error {
	l.mu.Lock()
	l.local.leavingDir = true
	stream, durable := l.local.anyStream(), make(chan error, 1)
	l.mu.Unlock()
	if stream == nil {
		return nil
	}
	if err := l.checkpoint(); err != nil {
		return err
	}
	stream.WhenDurable(func(err error) { durable <- err })
	return <-durable
}

// allowJournal lets the log's next flush join the journal of its directory.
func (l *Log) allowJournal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local.leavingDir = false
}

// end describes the end of the log. In the middle of a truncation it may have no segment.
func (l *localLog) end() journal.End {
	offset := l.offsets.LogEnd()
	if len(l.segments.list) == 0 {
		return journal.End{Offset: offset, Segment: offset}
	}
	active := l.segments.active().Info()
	return journal.End{Offset: offset, Segment: active.BaseOffset, Position: active.Size}
}

// journalDeletions records that logs are gone, and waits until that is durable or their directory has
// failed. Recovery would otherwise create a log again that never had a checkpoint.
func journalDeletions(logs []renamedLog) {
	var waiting sync.WaitGroup
	for _, r := range logs {
		local := &r.log.local
		if stream := cmp.Or(local.anyStream(), r.log.claimHeldCreation()); stream != nil {
			stream.Delete()
		}
		if former := local.leaving.Load(); former != nil && local.stream.Load() != nil {
			former.Delete()
		}
		// A log that has just left the journal has no stream, but the entry that says so may not be durable yet.
		if j := local.dirJournal.current.Load(); j != nil {
			waiting.Add(1)
			j.WhenDurable(func(error) { waiting.Done() })
		}
	}
	waiting.Wait()
}
