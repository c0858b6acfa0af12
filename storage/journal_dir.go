package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
)

// journalDir is the directory within a log directory that holds its journal.
const journalDir = "__journal"

// journalTickInterval is the time between two calls of Journal.Tick.
const journalTickInterval = time.Second

// dirJournal is a log directory's journal, through its recovery, creation and use.
type dirJournal struct {
	logDir *LogDir
	// allDirs are the directories of the LogManager, between which an operator may have moved a log.
	allDirs []*LogDir
	// current is nil until the journal has been recovered or created. Without one, each log syncs its own files.
	current atomic.Pointer[journal.Journal]

	// These two are set only if the directory has a journal, and after Open only if a log in any directory
	// could not be loaded. restored has the logs whose creation is in the journal and which have no checkpoint.
	recovery *journal.Recovery
	restored map[logAt]restoredLog
	// checkpointed has the streams whose creation is in the journal although their logs have a checkpoint.
	checkpointed map[logAt]uint64
	// restoreErrors has, by their directories, the logs whose files Open was not permitted to restore.
	restoreErrors map[string]error
	// markerWithdrawn means that the clean-shutdown marker has been removed, because a log has been moved in
	// from a directory that is absent.
	markerWithdrawn atomic.Bool
	// started means that it is too late for that, since the broker has registered.
	started atomic.Bool

	enabled atomic.Bool
	// createMu is held while the journal is created.
	createMu sync.Mutex
}

// EnableJournal lets the logs with flush.messages=1 share their directory's syncs, through a journal that
// it creates if there is none. A binary below version.LevelJournal would ignore the journal, so the caller
// must first make sure that no such binary can open the directories. It is safe to repeat.
//
// The other formats of that level come with it: the flushNote, and segments whose gaps are indexed.
func (m *LogManager) EnableJournal() {
	for _, d := range m.dirs {
		d.shared.IndexGaps.Store(true)
		d.journal.enabled.Store(true)
		d.journal.createIfMissing()
	}
}

// exists reports whether the directory has a journal, which may still be in recovery.
func (j *dirJournal) exists() bool { return j.recovery != nil || j.current.Load() != nil }

func (j *dirJournal) options() journal.Options {
	d := j.logDir
	return journal.Options{
		Dir: filepath.Join(d.path, journalDir), Files: d.files, Guard: d.guard, Fail: d.fail, Failure: d.Failure,
		Random: d.options.Rand.Uint64, Now: d.options.now, Logger: d.options.Logger, Limits: d.options.journalLimits,
		CheckpointMany: func(needed []journal.Log) {
			logs := make([]*Log, len(needed))
			for i, l := range needed {
				logs[i] = l.(journaledLog).log
			}
			d.checkpointInBulk(logs)
		},
	}
}

// createIfMissing leaves the directory without a journal for as long as its disk is full.
func (j *dirJournal) createIfMissing() {
	j.createMu.Lock()
	defer j.createMu.Unlock()
	d := j.logDir
	if !j.enabled.Load() || j.current.Load() != nil || d.Failure() != nil || d.guard.Full() {
		return
	}
	// Beside a journal, a log with batches and no checkpoint counts as corrupt. Its first flush is a checkpoint.
	if _ = FlushAll(d.appendLogs(nil)); d.Failure() != nil { // A log that is being deleted fails alone.
		return
	}
	switch created, err := journal.Create(j.options()); {
	case err == nil:
		j.current.Store(created)
	case vfs.IsOutOfSpace(err):
	default:
		_ = d.fail(fmt.Errorf("creating the journal: %w", err)) // The directory reports it.
	}
}

// run does the journal's periodic work until ctx ends.
func (j *dirJournal) run(ctx context.Context) {
	for notify.Sleep(ctx, journalTickInterval, nil) {
		if current := j.current.Load(); current != nil {
			current.Tick()
			j.failIfRemoved()
		} else {
			j.createIfMissing()
		}
	}
}

// failIfRemoved fails the directory if someone has removed its journal. Writes to the open files would
// still succeed, but no recovery could find them. The loss of the whole directory is reported elsewhere.
func (j *dirJournal) failIfRemoved() {
	d := j.logDir
	path := filepath.Join(d.path, journalDir)
	if entries, err := d.files.List(path); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if others, _ := d.files.List(d.path); len(others) > 0 {
		_ = d.fail(fmt.Errorf("the journal %s has been removed", path)) // The directory reports it.
	}
}

// close follows the closing of the directory's logs.
func (j *dirJournal) close() error {
	j.createMu.Lock()
	defer j.createMu.Unlock()
	j.enabled.Store(false)
	if j.recovery != nil {
		j.recovery.Abandon()
	}
	if current := j.current.Load(); current != nil {
		return current.Close()
	}
	return nil
}
