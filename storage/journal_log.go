package storage

import (
	"errors"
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
	// leaving is the former stream, until the checkpoint that ends its use is durable.
	leaving atomic.Pointer[journal.Stream]
	// creationJournaled means that the log was created with a stream.
	creationJournaled bool
	// leavingDir has the next checkpoint end the use of the journal, for a log that moves to another directory.
	leavingDir bool
}

// wantedJournal returns the journal that the log should use, or nil.
func (l *localLog) wantedJournal() *journal.Journal {
	if !l.flushes.beforeEveryAck {
		return nil
	}
	return l.dirJournal.current.Load()
}

// beginStream puts the creation of a log in the journal, if the log should use it. The log then needs no
// sync of its own until the journal is freed.
func (l *localLog) beginStream() {
	if j := l.wantedJournal(); j != nil {
		dir, _ := filepath.Rel(l.dirJournal.logDir.path, l.files.dir) // Both paths are absolute.
		l.stream.Store(j.Begin(l.journalLog, frame.Seal(createdLog{l.id.TopicID, dir})))
		l.flushes.needsCheckpoint, l.creationJournaled = false, true
	}
}

// joinOrLeaveJournal is the first step of a checkpoint.
func (l *localLog) joinOrLeaveJournal() {
	if !l.flushes.beforeEveryAck || l.leavingDir {
		l.leavingDir, l.creationJournaled = false, false
		l.leaving.Store(l.stream.Load())
		l.stream.Store(nil)
	} else if j := l.wantedJournal(); j != nil && l.stream.Load() == nil {
		l.stream.Store(j.Join(l.journalLog, l.end()))
	}
}

// cancelJournaledCreation makes sure that recovery will not create the log again where it is now.
func (l *Log) cancelJournaledCreation() error {
	if l.local.stream.Load() == nil {
		return nil
	}
	return errors.Join(l.checkpoint(), l.Flush())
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
		if stream := r.log.local.stream.Load(); stream != nil {
			waiting.Add(1)
			stream.Delete()
			stream.WhenDurable(func(error) { waiting.Done() })
		}
	}
	waiting.Wait()
}
