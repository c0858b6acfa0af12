package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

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
