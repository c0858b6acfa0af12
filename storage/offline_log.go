package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// OfflineLog is a partition's directory that is read without a LogManager. Reading it changes nothing.
type OfflineLog struct {
	Dir       string
	Topic     string
	Partition int32

	files vfs.FS
}

// readOnlyFS opens every file for reading only, and so never creates one.
type readOnlyFS struct{ vfs.FS }

func (r readOnlyFS) Open(path string, _ vfs.Mode) (vfs.File, error) {
	return r.FS.Open(path, vfs.ReadOnly)
}

// FindOfflineLogs lists the partitions in the log directory at path. If path is a partition's own
// directory, it returns just that.
func FindOfflineLogs(files vfs.FS, path string) (found []OfflineLog, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	c, err := readContents(files, path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.own, func(name string) bool { return name == stateFile || filepath.Ext(name) == segment.LogSuffix }) {
		id, _ := parseDirName(filepath.Base(path)) // A copy may have any name.
		return []OfflineLog{{path, id.Topic, id.Partition, files}}, nil
	}
	dirs, err := subdirectories(files, path)
	for _, dir := range dirs {
		// A directory that cannot be read is listed, so that reading it reports why.
		if id, isPartition := parseDirName(filepath.Base(dir.path)); isPartition {
			if kind, err := classify(files, dir.path); kind == partitionDir || err != nil {
				found = append(found, OfflineLog{dir.path, id.Topic, id.Partition, files})
			}
		}
	}
	if len(found) == 0 && err == nil {
		err = RefuseKafkaDirs(files, path)
	}
	return found, err
}

// LockLogDir keeps a broker from starting on the partition's log directory until the result is closed.
// It fails if a broker is running there, or if the directory is Kafka's.
func (o OfflineLog) LockLogDir() (io.Closer, error) {
	dir := logDirOf(o.Dir)
	if err := RefuseKafkaDirs(o.files, o.Dir); err != nil {
		return nil, err
	}
	if _, err := o.files.Size(filepath.Join(dir, lockFile)); errors.Is(err, fs.ErrNotExist) {
		return io.NopCloser(nil), nil
	}
	lock, err := o.files.Lock(filepath.Join(dir, lockFile))
	if errors.Is(err, vfs.ErrLocked) {
		err = fmt.Errorf("the data directory %s is in use by a running broker", dir)
	}
	return lock, err
}

// Findings are the result of reading an OfflineLog.
type Findings struct {
	// LogEndOffset follows the last batch that the checkpoint lists or that could be read.
	LogStartOffset, LogEndOffset int64
	// Corruption describes what is wrong with data that was flushed. Notes describe what a broker
	// repairs by itself when it starts.
	Corruption, Notes []string
}

// inspection is one call of OfflineLog.Read.
type inspection struct {
	Findings
	shared  *segment.Shared
	dir     string
	from    int64
	visit   func(batch.Batch) error
	history epochs.Snapshot
	// torn is the list that unreadable bytes past the recovery point are reported in. It is nil once
	// nothing more there counts as part of the log.
	torn *[]string
	// journaled means that the broker will replay a journal, which decides what becomes of those bytes.
	journaled bool
	// namesJournal means that the checkpoint leaves later changes to a journal.
	namesJournal bool
}

// Read visits each intact batch that holds offset from or a later one. After corruption it goes on
// with the next intact batch.
func (o OfflineLog) Read(from int64, visit func(batch.Batch) error) (Findings, error) {
	files := filecache.New(readOnlyFS{o.files}, func() int { return 1 }, 1)
	defer files.CloseAll()
	in := inspection{shared: &segment.Shared{Files: files, Logger: zap.NewNop()}, dir: o.Dir, from: from, visit: visit}
	_, sizes, err := logFiles{o.Dir, in.shared}.listSegmentFiles()
	if err != nil {
		return in.Findings, err
	}
	unclean := !o.logDirHas(cleanShutdownFile)
	listed, err := in.readState(!unclean || lacksFirstSegment(sizes))
	if err != nil {
		return in.Findings, err
	}
	switch {
	case unclean && o.logDirHas(journalDir):
		in.journaled = true
		in.Notes = append(in.Notes, "the broker did not stop cleanly, so its journal may hold later records, which it restores when it starts")
	case unclean && in.namesJournal:
		in.Notes = append(in.Notes, "the log's journal is missing and nothing shows a clean stop, so later records that were acknowledged may be lost")
	}
	for i, saved := range listed {
		if err == nil && (saved.Info.NextOffset > from || i == len(listed)-1) {
			err = in.readListed(saved, i == len(listed)-1, sizes[saved.Info.BaseOffset])
		}
	}
	for _, base := range slices.Sorted(maps.Keys(sizes)) {
		if err == nil && in.torn != nil && (listed == nil || base > listed[len(listed)-1].Info.BaseOffset) {
			if err = in.checkFlushed(base); err != nil {
				break
			}
			unlisted := segment.Checkpoint{Info: segment.Info{BaseOffset: base, Size: sizes[base], Sparse: true}}
			err = in.scan(segment.Open(in.shared, o.Dir, unlisted), in.torn, 0)
		}
	}
	if err == nil {
		err = in.checkFlushed(maxOffset)
	}
	return in.Findings, err
}

// checkFlushed reports the batches that the log has flushed since its checkpoint, and that are missing
// between those read so far and next.
func (in *inspection) checkFlushed(next int64) error {
	flushed, err := logFiles{in.dir, in.shared}.readFlushNote()
	if from, to := max(in.history.End, in.LogEndOffset), min(flushed.Offset, next); from < to {
		in.Corruption = append(in.Corruption, fmt.Sprintf("offsets %d to %d of %s cannot be read: %v", from, to-1, in.dir, errFlushedLost))
	}
	return err
}

func (o OfflineLog) logDirHas(name string) bool {
	_, err := o.files.Size(filepath.Join(logDirOf(o.Dir), name))
	return err == nil
}

// readState reads the checkpoint, and returns the segments that it lists. The file is empty until the
// first checkpoint, so it is corrupt if it is empty although the log has had one.
func (in *inspection) readState(hadCheckpoint bool) ([]segment.Checkpoint, error) {
	var saved checkpointState
	path := filepath.Join(in.dir, stateFile)
	data, err := vfs.ReadFile(in.shared.Files, path)
	if err == nil && (len(data) > 0 || hadCheckpoint) {
		err = frame.Open(data, &saved)
	}
	switch in.torn = &in.Notes; {
	case isMissingOrCorrupt(err):
		in.Corruption, in.torn = append(in.Corruption, path+" is missing or corrupt, so what the log should hold is not known"), &in.Corruption
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", path, err)
	case saved.Segments == nil:
		return nil, nil
	case saved.Truncating:
		in.Notes, in.torn = append(in.Notes, fmt.Sprintf("a truncation to offset %d was interrupted", saved.recoveryPoint())), nil
	}
	in.LogStartOffset, in.LogEndOffset, in.history = saved.LogStartOffset, saved.LogStartOffset, epochs.Snapshot{History: saved.History, End: saved.recoveryPoint()}
	in.from, in.namesJournal = max(in.from, saved.LogStartOffset), saved.Journal != nil
	if saved.FirstCorruptOffset != none {
		in.Corruption = append(in.Corruption, fmt.Sprintf("the broker has found corruption from offset %d on, and has not repaired it yet",
			max(saved.FirstCorruptOffset, saved.Segments[0].Info.BaseOffset)))
	}
	return saved.Segments, nil
}

// readListed checks one of the checkpoint's segments. The last may have more batches than are listed.
func (in *inspection) readListed(saved segment.Checkpoint, last bool, fileSize int64) error {
	s := segment.OpenAsCommitted(in.shared, in.dir, saved)
	if !s.IndexesIntact() {
		in.Notes = append(in.Notes, "an index of "+s.File().Path()+" is missing or corrupt, and will be rebuilt")
		s.Retire()
		saved.Info.GapsIndexed = false
		s = segment.OpenAsCommitted(in.shared, in.dir, saved)
	}
	if err := s.TxnIndex().Check(); err != nil {
		in.Corruption = append(in.Corruption, fmt.Sprintf("%s: %v", s.File().Path(), err))
	}
	if !last || in.torn == nil {
		fileSize = 0
	}
	if max(saved.Info.Size, fileSize) == 0 {
		return nil
	}
	return in.scan(s, &in.Corruption, fileSize)
}

// noteCorrupt reports a corrupt range with the offsets that a repair would have to replace.
func (in *inspection) noteCorrupt(c segment.CorruptRange) error {
	finding := c.Error()
	if in.LogEndOffset = max(in.LogEndOffset, c.End.Offset); c.End.Offset > c.At.Offset+1 {
		finding = fmt.Sprintf("offsets %d to %d cannot be read: %s", c.At.Offset, c.End.Offset-1, finding)
	}
	in.Corruption = append(in.Corruption, finding)
	return nil
}

// scan reads the batches that s is known to have, and then any more within fileSize.
func (in *inspection) scan(s *segment.Segment, findings *[]string, fileSize int64) error {
	visit := func(b batch.Batch) error {
		if in.LogEndOffset = max(in.LogEndOffset, b.LastOffset()+1); b.LastOffset() < in.from {
			return nil
		}
		return in.visit(b)
	}
	scan, err := s.Scan(in.history)
	switch missing, isMissing := errors.AsType[*segment.Corruption](err); {
	case isMissing:
		return in.noteCorrupt(segment.CorruptRange{Corruption: missing, End: segment.Cursor{Offset: s.Info().NextOffset}})
	case err != nil:
		return err
	}
	defer scan.Close()
	if s.Info().NextOffset > 0 { // The checkpoint lists the segment.
		err = scan.Visit(segment.Visitor{Sound: visit, Corrupt: in.noteCorrupt})
	} else {
		err = scan.Each(visit)
	}
	if err == nil && fileSize > s.Info().Size {
		scan.Extend(fileSize)
		findings, err = in.torn, scan.Each(visit)
	}
	corruption, corrupt := errors.AsType[*segment.Corruption](err)
	switch {
	case !corrupt:
		return err
	case findings == &in.Notes && in.journaled:
		*findings = append(*findings, fmt.Sprintf("%s cannot be read from byte %d, offset %d, on. That is past its last checkpoint, so only a start of the broker "+
			"tells whether its journal restores the batch, it was never flushed, or it is corrupt", corruption.Path, corruption.At.Position, corruption.At.Offset))
		in.torn = nil
	case findings == &in.Notes:
		*findings = append(*findings, fmt.Sprintf("%s was not wholly written from byte %d on, past its last checkpoint, and will be cut there", corruption.Path, corruption.At.Position))
		in.torn = nil
	default:
		*findings = append(*findings, corruption.Error())
	}
	return nil
}
