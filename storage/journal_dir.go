package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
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
	case lacksRoom(err):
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

// beginRecovery reads the journal, and makes again the directories that a power cut took from new logs.
// It comes before the search for logs, and finishRecovery or abandonRecovery must follow.
func (j *dirJournal) beginRecovery() (err error) {
	if j.recovery, err = journal.Open(j.options()); j.recovery == nil {
		return err
	}
	j.restored, j.checkpointed, j.restoreErrors = map[logAt]restoredLog{}, map[logAt]uint64{}, map[string]error{}
	if err := j.recovery.Creations(j.restoreLog); err != nil {
		return fmt.Errorf("restoring new logs from the journal %s: %w", j.options().Dir, err)
	}
	return nil
}

// createdLog is the payload of an entry of the kind journal.Created.
type createdLog struct {
	TopicID [16]byte `cbor:"1,keyasint"`
	// Dir is relative to the log directory.
	Dir string `cbor:"2,keyasint"`
	// FlushesAll means that the log's later changes are in the journal too.
	FlushesAll bool `cbor:"3,keyasint,omitempty"`
}

// logAt names a log by its directory and its topic.
type logAt struct {
	dir     string
	topicID [16]byte
}

// restoredLog is what a Created entry gives a log in place of a checkpoint.
type restoredLog struct {
	position   *journalPosition
	flushesAll bool
}

// restoreLog gives a log the files that it was created with. It leaves alone a directory that has a
// checkpoint, or that is not this log's.
func (j *dirJournal) restoreLog(key uint64, payload []byte) error {
	var created createdLog
	if err := frame.Open(payload, &created); err != nil {
		return err
	}
	d := j.logDir
	files := logFiles{dir: filepath.Join(d.path, created.Dir), shared: d.shared}
	size, err := d.files.Size(files.path(stateFile))
	if size > 0 {
		j.checkpointed[logAt{files.dir, created.TopicID}] = key
		return nil
	}
	position := &journalPosition{JournalID: j.recovery.ID(), Key: key, DirName: filepath.Base(files.dir)}
	j.restored[logAt{files.dir, created.TopicID}] = restoredLog{position, created.FlushesAll}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil // The search for logs meets the same error.
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.files.Mkdir(files.dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err = restoreFiles(files, created.TopicID); errors.Is(err, fs.ErrPermission) {
		j.restoreErrors[files.dir] = err
		return nil
	}
	return err
}

// restoreIfHeld does what restoreLog may not have been permitted to, before a log is loaded after Open.
func (l *Log) restoreIfHeld() error {
	if l.heldCreation() == nil {
		return nil
	}
	files := l.local.files
	if size, err := files.fs().Size(files.path(stateFile)); size > 0 || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := files.fs().Mkdir(files.dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return restoreFiles(files, l.ID().TopicID)
}

func restoreFiles(files logFiles, createdID [16]byte) error {
	c, err := readContents(files.fs(), files.dir)
	if err != nil {
		return err
	}
	topicID, identified, err := files.readPartitionMetadata()
	if err != nil {
		return err
	}
	if identified && topicID != createdID || !identified && c.others > 0 ||
		slices.Contains(c.own, stateFile+deletedSuffix) || slices.Contains(c.own, stateFile+straySuffix) {
		return nil
	}
	return errors.Join(
		vfs.WriteFile(files.fs(), files.path(partitionMetadataFile), formatPartitionMetadata(createdID)),
		ensureFile(files.fs(), files.path(stateFile)),
		ensureFile(files.fs(), files.path(segment.Name(0, segment.LogSuffix))))
}

// isRestored reports whether a log had no checkpoint at Open, and its creation was in the journal.
func (l *Log) isRestored() bool {
	_, found := l.local.dirJournal.restored[logAt{l.Dir(), l.ID().TopicID}]
	return found
}

// heldCreation returns the position of the held entries that would create the log again, or nil.
func (l *Log) heldCreation() *journalPosition {
	j := l.local.dirJournal
	if restored, found := j.restored[logAt{l.Dir(), l.ID().TopicID}]; found && j.recovery.IsHeld(restored.position.Key) {
		return restored.position
	}
	return nil
}

// claimHeldCreation returns the stream whose held entries would create a log again, or nil. The log is one
// that was never loaded, and is gone.
func (l *Log) claimHeldCreation() *journal.Stream {
	j, at := l.local.dirJournal, l.heldCreation()
	if at == nil {
		return nil
	}
	stream, _, _ := j.recovery.Claim(at.Key, 0, l.local.journalLog)
	if stream != nil {
		stream.Release()
	}
	_ = l.fail(j.recovery.RemoveHeld(at.Key)) // The directory reports it.
	return stream
}

// holdsEntries reports whether the journal keeps entries for a log that has not been loaded.
func (j *dirJournal) holdsEntries() bool { return j.recovery != nil && j.recovery.HoldsAny() }

func ensureFile(files vfs.FS, path string) error {
	return vfs.With(files, path, vfs.Ensure, func(vfs.File) error { return nil })
}

// finishRecovery puts the journal to use, once the logs have been loaded. If one could not be, the entries
// that no log has taken may be that one's, and are held for it. That goes for a log in another directory
// too, which may have been moved there by hand.
func (j *dirJournal) finishRecovery(unloadable []foundLog) error {
	if j.recovery == nil {
		return nil
	}
	if len(unloadable) > 0 {
		if err := j.recovery.Hold(); err != nil {
			return fmt.Errorf("the journal may hold acknowledged records of a log that cannot be loaded (%s: %w), and they cannot be set aside: %w; "+
				"correct either, or move the log out of the data directories", unloadable[0].path, unloadable[0].err, err)
		}
	} else if j.recovery.HasUnclaimed() {
		j.logDir.options.Logger.Warn("dropping journal entries whose logs are gone", zap.String("dir", j.logDir.path))
	}
	if j.current.Store(j.recovery.Finish()); len(unloadable) == 0 {
		j.recovery, j.restored, j.checkpointed = nil, nil, nil
	}
	return nil
}

// abandonRecovery leaves the journal as it is for a later start, unless its recovery has finished.
func (j *dirJournal) abandonRecovery() {
	if j.recovery != nil && j.current.Load() == nil {
		j.recovery.Abandon()
		j.recovery, j.restored = nil, nil
	}
}
