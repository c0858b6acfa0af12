package storage

import (
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// epochFile holds the history past the recovery point. A batch's checksum leaves out its epoch, so
// recovery believes only what is noted here. It is never synced: a flush saves the state file instead.
const epochFile = "epoch.note"

type epochNote struct {
	Serial int64          `cbor:"1,keyasint"`
	Recent epochs.History `cbor:"2,keyasint"`
}

func (l *Log) epochs() epochs.History { return *l.history.Load() }

// known needs mu.
func (l *Log) known() epochs.Snapshot {
	return epochs.Snapshot{History: l.epochs(), End: l.LogEndOffset()}
}

func (l *Log) setEpochs(history epochs.History) { l.history.Store(&history) }

// AssignEpochStartOffset records that a leader epoch starts at an offset, in place of any that start no
// earlier. An epoch that is not the newest changes nothing. It costs no sync.
func (l *Log) AssignEpochStartOffset(epoch int32, start int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil || epoch <= l.epochs().Last() {
		return err
	}
	l.setEpochs(l.epochs().Assign(epoch, start))
	return l.noteEpochs()
}

// noteEpochs follows each change of the history that no checkpoint goes with. It needs mu.
func (l *Log) noteEpochs() error {
	l.epochNotes++
	l.mustSave = true
	l.touch()
	// Written in place: ext4 flushes a file at once when it is emptied and written again.
	note := frame.Seal(epochNote{l.epochNotes, l.epochs().From(l.recoveryPoint.Load())})
	return l.logDir.fail(vfs.With(l.manager.files, l.path(epochFile), vfs.Ensure, func(f vfs.File) error {
		_, err := f.WriteAt(note, 0)
		return err
	}))
}

// LastBatchEpoch is the newest epoch that starts below End, or -1.
func (l *Log) LastBatchEpoch() int32 { return l.EpochAt(l.LogEndOffset() - 1) }

// LatestEpoch is the newest epoch whose start the log has reached, even if it is empty, or -1.
func (l *Log) LatestEpoch() int32 { return l.EpochAt(l.LogEndOffset()) }

// EpochAt is the epoch that offset belongs to, or -1.
func (l *Log) EpochAt(offset int64) int32 { return l.epochs().At(offset) }

// EndOffsetForEpoch finds the largest epoch not above the given one, and the offset at which it ends. An
// epoch older than all ends where the first starts. With no history both results are -1.
func (l *Log) EndOffsetForEpoch(epoch int32) (found int32, end int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs().EndOffsetFor(epoch, l.LogEndOffset())
}
