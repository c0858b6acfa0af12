package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const (
	// stateFile holds a checkpointState. It is empty until the log's first checkpoint.
	stateFile = "log.state"
	// epochFile holds an epochNote.
	epochFile = "epoch.note"
)

// checkpointState describes a whole log as of its recovery point, which is the end of its last
// segment. Everything that it lists was synced before it was written.
type checkpointState struct {
	Segments       []segment.Checkpoint `cbor:"1,keyasint"`
	LogStartOffset int64                `cbor:"2,keyasint"`
	HighWatermark  int64                `cbor:"3,keyasint"`
	History        epochs.History       `cbor:"4,keyasint"`
	// EpochNotes is the serial number of the last epochNote that History includes.
	EpochNotes int64                `cbor:"5,keyasint"`
	Producers  []producers.Producer `cbor:"6,keyasint"`
	Progress   compaction.Progress  `cbor:"7,keyasint"`
	// CleanedOffset and FirstCorruptOffset are -1 when they are not set. FirstCorruptOffset may be stateLost.
	CleanedOffset      int64 `cbor:"8,keyasint"`
	FirstCorruptOffset int64 `cbor:"9,keyasint"`
	// FlushesAll means that every write since this checkpoint was flushed before it was acknowledged.
	FlushesAll bool `cbor:"10,keyasint"`
	// Truncating means that whatever the files hold past the recovery point is being removed.
	Truncating bool `cbor:"11,keyasint,omitempty"`
	// TopicID repeats the one in partition.metadata, which has no checksum.
	TopicID [16]byte `cbor:"12,keyasint"`
	// MovedAt is when the log last changed directories, which needs version.LevelLogDirs, or 0. Each move
	// raises it, whatever the clock says.
	MovedAt int64 `cbor:"13,keyasint,omitempty"`
	// Journal is set if the log's later changes are in a journal, which needs version.LevelJournal.
	Journal *journalPosition `cbor:"20,keyasint,omitempty"`
}

func (s *checkpointState) recoveryPoint() int64 { return s.Segments[len(s.Segments)-1].Info.NextOffset }

// epochNote is the leader epoch history past the recovery point. A batch's checksum does not cover
// its epoch, so loading accepts a batch only if its epoch agrees with the note.
//
// The note is never synced, so a change of leader costs no sync. A log that uses the journal adds the
// note to that, and writes the file with its next append. For any other, the next flush takes a checkpoint.
type epochNote struct {
	Serial int64          `cbor:"1,keyasint"`
	Recent epochs.History `cbor:"2,keyasint"`
}

// producerSnapshot is the producers' state below an offset. It is the format of a segment's
// .producers file, and also what a leader sends to a follower that starts its log afresh.
type producerSnapshot struct {
	Producers []producers.Producer `cbor:"1,keyasint"`
}

// logFiles reads and writes the files in one log's directory. It keeps no state.
type logFiles struct {
	dir    string
	shared *segment.Shared
}

func (f logFiles) fs() vfs.FS { return f.shared.Files }

func (f logFiles) path(name string) string { return filepath.Join(f.dir, name) }

func (f logFiles) syncDir() error { return f.fs().SyncDir(f.dir) }

// readCheckpoint treats a checkpoint that describes no possible log like one with a bad checksum.
func (f logFiles) readCheckpoint() (*checkpointState, error) {
	var s checkpointState
	if err := readFramed(f.fs(), f.path(stateFile), &s); err != nil {
		return nil, err
	}
	if len(s.Segments) == 0 || s.LogStartOffset < 0 || s.LogStartOffset > s.recoveryPoint() {
		return nil, fmt.Errorf("the offsets in %s are out of order: %w", f.path(stateFile), frame.ErrCorrupt)
	}
	return &s, nil
}

// readPartitionMetadata returns an error only if the file may hold a topic ID, but cannot be read.
func (f logFiles) readPartitionMetadata() (topicID [16]byte, identified bool, err error) {
	data, err := vfs.ReadFile(f.fs(), f.path(partitionMetadataFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return topicID, false, err
	}
	topicID, identified = parsePartitionMetadata(data)
	return topicID, identified, nil
}

func (f logFiles) writeCheckpoint(s *checkpointState) error {
	return vfs.ReplaceFile(f.fs(), f.path(stateFile), frame.Seal(s))
}

// readEpochNote returns the zero note if the file is missing or corrupt.
func (f logFiles) readEpochNote() (note epochNote, err error) {
	err = f.readOverwritten(epochFile, &note)
	return note, err
}

// overwrite writes a small file in place, because ext4 syncs a file that is emptied and written again.
// The end of a longer, older value may follow the new one.
func (f logFiles) overwrite(name string, value any) error {
	return vfs.With(f.fs(), f.path(name), vfs.Ensure, func(file vfs.File) error {
		_, err := file.WriteAt(frame.Seal(value), 0)
		return err
	})
}

// readOverwritten undoes overwrite. It leaves value as it is if the file is missing or corrupt.
func (f logFiles) readOverwritten(name string, value any) error {
	data, err := vfs.ReadFile(f.fs(), f.path(name))
	if err == nil {
		err = frame.Open(frame.TrimTrailing(data), value)
	}
	if err != nil && !isMissingOrCorrupt(err) {
		return fmt.Errorf("reading %s: %w", f.path(name), err)
	}
	return nil
}

func (f logFiles) openSegment(saved segment.Checkpoint) *segment.Segment {
	return segment.Open(f.shared, f.dir, saved)
}

// startSegment returns a segment with no batches, and writes the producers' state at its base
// offset, from which a truncation replays. That file is not synced: an earlier one can stand in.
func (f logFiles) startSegment(base int64, snapshot []producers.Producer) (*segment.Segment, error) {
	saved := segment.Empty(base)
	if len(snapshot) > 0 {
		saved.Info.HasProducers = true
		if err := vfs.WriteFile(f.fs(), f.producersPath(base), frame.Seal(producerSnapshot{snapshot})); err != nil {
			return nil, err
		}
	}
	return f.openSegment(saved), nil
}

func (f logFiles) readProducers(base int64) ([]producers.Producer, error) {
	var snapshot producerSnapshot
	err := readFramed(f.fs(), f.producersPath(base), &snapshot)
	return snapshot.Producers, err
}

func (f logFiles) producersPath(base int64) string {
	return f.path(segment.Name(base, segment.ProducersSuffix))
}

// removeSegments deletes the files of segments that the checkpoint no longer lists.
func (f logFiles) removeSegments(segments segment.List) error {
	for _, s := range segments {
		if err := s.Remove(); err != nil {
			return err
		}
		if err := f.fs().Remove(f.producersPath(s.BaseOffset())); err != nil {
			return err
		}
	}
	return nil
}

// listSegmentFiles returns the sorted names of all segments' files, and the size of each .log file
// by its base offset.
func (f logFiles) listSegmentFiles() (names []string, sizes map[int64]int64, err error) {
	entries, err := f.fs().List(f.dir)
	if err != nil {
		return nil, nil, err
	}
	sizes = map[int64]int64{}
	for _, entry := range entries {
		base, suffix, ok := segment.ParseName(entry.Name)
		if !ok || entry.IsDir {
			continue
		}
		names = append(names, entry.Name)
		if suffix == segment.LogSuffix {
			if sizes[base], err = f.fs().Size(f.path(entry.Name)); err != nil {
				return nil, nil, err
			}
		}
	}
	return names, sizes, nil
}

// readFramed decodes a file that holds one value in the format of package frame.
func readFramed(files vfs.FS, path string, value any) error {
	data, err := vfs.ReadFile(files, path)
	if err != nil {
		return err
	}
	if err := frame.Open(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// isMissingOrCorrupt tells a file that is lost from one that could not be read just now.
func isMissingOrCorrupt(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, frame.ErrCorrupt)
}

func ensureFile(files vfs.FS, path string) error {
	return vfs.With(files, path, vfs.Ensure, func(vfs.File) error { return nil })
}

// readTopicID returns the topic ID in the checkpoint or, failing that, in partition.metadata. The error
// is nil unless it has found none, and one of the files could not be read.
func (f logFiles) readTopicID() (topicID [16]byte, identified bool, err error) {
	saved, stateErr := f.readCheckpoint()
	if stateErr == nil {
		return saved.TopicID, true, nil
	}
	if topicID, identified, err = f.readPartitionMetadata(); identified || isMissingOrCorrupt(stateErr) {
		return topicID, identified, err
	}
	return topicID, false, errors.Join(stateErr, err)
}
