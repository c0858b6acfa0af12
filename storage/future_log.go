package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const (
	// futureSuffix ends the name of a future log's directory, as in Kafka.
	futureSuffix = "-future"
	// futureTopicBytes is how much of the topic's name fits into that name.
	futureTopicBytes = 215
	// copyChunkBytes is the most that is read and written at a time.
	copyChunkBytes = 1 << 20
	// copySyncBytes is how much is written between two syncs. More would delay the syncs of the other
	// logs on that disk.
	copySyncBytes = 8 << 20
)

// smallFileSuffixes are those of a segment's files other than its batches.
var smallFileSuffixes = [...]string{segment.IndexSuffix, segment.TimeIndexSuffix, segment.TxnIndexSuffix, segment.ProducersSuffix}

// futureLog is the copy of a log that a move makes in its target directory. It is a copy of the files,
// byte for byte, and nothing reads it as a log. Only one goroutine at a time may change it.
type futureLog struct {
	logDir *LogDir
	// token tells this move from any other, and is part of dir.
	token string
	dir   string
	// copies holds what has been copied of each segment, by base offset.
	copies map[int64]*segmentCopy
	// size and copiedEnd are the bytes of batches in copies, and the offset up to which they reach.
	size, copiedEnd atomic.Int64
}

// segmentCopy is a future log's copy of one segment.
type segmentCopy struct {
	// source is the segment that was copied. Its batches never change, though it may gain or lose some
	// at its end. Compaction makes another Segment.
	source *segment.Segment
	bytes  int64
	// synced describes the segment as of the last time that all its files were copied and synced.
	synced *segment.Checkpoint
}

// savedSegments is a log's segments, each with its description in one checkpoint.
type savedSegments struct {
	files logFiles
	list  segment.List
	saved []segment.Checkpoint
}

// pacer waits until some of the wanted bytes may be copied, and returns how many.
type pacer func(wanted int64) (int64, error)

func unpaced(wanted int64) (int64, error) { return wanted, nil }

// saveSegments takes a checkpoint, after which the files hold all that it describes.
func (l *Log) saveSegments() (s savedSegments, err error) {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.checkpointWith(func(state *checkpointState) { s.saved = state.Segments }); err != nil {
		return s, err
	}
	s.files, s.list = l.local.files, l.view().segments[:len(s.saved)]
	return s, nil
}

func newFutureLog(target *LogDir) *futureLog {
	return &futureLog{logDir: target, token: fmt.Sprintf("%016x", target.options.Rand.Uint64()), copies: map[int64]*segmentCopy{}}
}

// futureID returns as much of id as a future log records.
func futureID(id ID) ID {
	id.Topic = id.Topic[:min(len(id.Topic), futureTopicBytes)]
	return id
}

func (f *futureLog) files() logFiles { return logFiles{f.dir, f.logDir.shared} }

// finalPath returns the path that the future log gets when it becomes the log.
func (f *futureLog) finalPath(id ID) string { return filepath.Join(filepath.Dir(f.dir), id.dirName()) }

// create durably makes the future log's directory, in a place where the log's own name is free.
func (f *futureLog) create(id ID) error {
	d, parent := f.logDir, f.logDir.path
	for n := 1; ; n++ {
		if _, err := d.files.Size(filepath.Join(parent, id.dirName())); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return err
		}
		parent = filepath.Join(d.path, fallbackDirName(n))
		if err := errors.Join(vfs.EnsureDir(d.files, parent), d.files.SyncDir(d.path)); err != nil {
			return f.failed(err)
		}
	}
	dir := filepath.Join(parent, futureID(id).dirName()+"."+f.token+futureSuffix)
	if err := d.files.Mkdir(dir); err != nil {
		return f.failed(err)
	}
	f.dir = dir
	if err := vfs.ReplaceFile(d.files, f.files().path(partitionMetadataFile), formatPartitionMetadata(id.TopicID)); err != nil {
		return f.failed(err)
	}
	return f.failed(d.files.SyncDir(parent))
}

// empty removes what an earlier process has copied, since the log may have changed in any way since.
func (f *futureLog) empty() error {
	c, err := readContents(f.logDir.files, f.dir)
	for _, name := range c.own {
		if name != partitionMetadataFile && err == nil {
			err = f.logDir.files.Remove(f.files().path(name))
		}
	}
	return f.failed(err)
}

// discard durably gives the future log up. What it cannot remove, the next Open finds again.
func (f *futureLog) discard() {
	d, deleted := f.logDir, strings.TrimSuffix(f.dir, futureSuffix)+deletedSuffix
	if f.dir == "" || d.Failure() != nil {
		return
	}
	if f.failed(d.files.Rename(f.dir, deleted)) == nil && f.failed(d.files.SyncDir(filepath.Dir(f.dir))) == nil {
		d.deleter.add(deleted)
	}
}

// failed returns err, an error of the target's disk. It fails that directory, unless the disk is only
// full or refuses a name: no log depends on the files of a future log.
func (f *futureLog) failed(err error) error {
	if lacksRoom(err) || errors.Is(err, syscall.ENAMETOOLONG) {
		return err
	}
	return f.logDir.fail(err)
}

// checkRoomForCopy fails unless the directory can take that many bytes of batches and segments, and
// still has room for its own logs.
func (d *LogDir) checkRoomForCopy(bytes int64, segments int) error {
	m, err := d.guard.Measure()
	if err != nil {
		return err
	}
	room := m.Left.Minus(m.Reserve).Minus(m.Reserve.Over(4))
	if need := (diskguard.Room{Bytes: bytes, Inodes: int64(segments) * int64(1+len(smallFileSuffixes))}); !room.Covers(need) {
		return kafkaerr.New(kerr.KafkaStorageError, "the disk that holds %s has no room, besides its reserve, for %d more bytes in %d files", d.path, need.Bytes, need.Inodes)
	}
	return nil
}

// missingBytes returns how many bytes of the segments' batches have not been copied.
func (f *futureLog) missingBytes(segments segment.List) (missing int64) {
	for _, s := range segments {
		size := s.Info().Size
		if c := f.copies[s.BaseOffset()]; c != nil && c.source == s {
			size -= min(size, c.bytes)
		}
		missing += size
	}
	return missing
}

// catchUp makes the future log's segment files the same as the source's, and syncs them. It skips a
// segment that the log has dropped meanwhile.
func (f *futureLog) catchUp(source savedSegments, pace pacer) error {
	for _, base := range slices.Sorted(maps.Keys(f.copies)) {
		if source.list.For(base) != f.copies[base].source {
			if err := f.removeSegment(base); err != nil {
				return err
			}
		}
	}
	missing := f.missingBytes(source.list)
	if err := f.logDir.checkRoomForCopy(missing, len(source.list)-len(f.copies)); err != nil {
		return err
	}
	for i, s := range source.list {
		c, saved := f.copies[s.BaseOffset()], source.saved[i]
		if c == nil {
			c = &segmentCopy{source: s}
			f.copies[s.BaseOffset()] = c
		}
		if c.synced == nil || *c.synced != saved {
			if err := f.copySegment(c, source.files, saved, pace); errors.Is(err, filecache.ErrRetired) {
				return nil
			} else if err != nil {
				return err
			}
		}
		f.copiedEnd.Store(saved.Info.NextOffset)
	}
	return f.copyGivenUpBytes(source.files, pace)
}

// copyGivenUpBytes copies the files in which repairs have kept corrupt bytes for the operator.
func (f *futureLog) copyGivenUpBytes(from logFiles, pace pacer) error {
	c, err := readContents(from.fs(), from.dir)
	for _, name := range c.own {
		if _, suffix, _ := segment.ParseName(name); err != nil || !segment.IsCorruptSuffix(suffix) {
			continue
		}
		size, _ := from.fs().Size(from.path(name)) // The copy reports an error.
		if copied, missing := f.logDir.files.Size(f.files().path(name)); missing != nil || copied != size {
			err = f.copySmallFile(from, name, pace)
		}
	}
	return err
}

func (f *futureLog) removeSegment(base int64) error {
	f.size.Add(-f.copies[base].bytes)
	delete(f.copies, base)
	err := f.logDir.files.Remove(f.files().path(segment.Name(base, segment.LogSuffix)))
	for _, suffix := range smallFileSuffixes {
		err = errors.Join(err, f.logDir.files.Remove(f.files().path(segment.Name(base, suffix))))
	}
	return f.failed(err)
}

// copySegment adds the batches that the copy lacks, and copies the segment's other files whole.
func (f *futureLog) copySegment(c *segmentCopy, from logFiles, saved segment.Checkpoint, pace pacer) error {
	base, size := saved.Info.BaseOffset, saved.Info.Size
	setBytes := func(bytes int64) {
		f.size.Add(bytes - c.bytes)
		c.bytes = bytes
	}
	c.synced = nil
	setBytes(min(c.bytes, size))
	batches := fileCopy{use: c.source.File().Use, from: c.bytes, to: size, pace: pace, progress: setBytes}
	if err := f.copyFile(segment.Name(base, segment.LogSuffix), batches); err != nil {
		return err
	}
	// A file that lacks bytes which were flushed to it is copied as it is, with the log's corruption mark.
	setBytes(size)
	for _, suffix := range smallFileSuffixes {
		if err := f.copySmallFile(from, segment.Name(base, suffix), pace); err != nil {
			return err
		}
	}
	c.synced = &saved
	return nil
}

// copySmallFile copies a file that may be missing, or may change meanwhile. Such a file has a checksum,
// and is rebuilt if that does not match.
func (f *futureLog) copySmallFile(from logFiles, name string, pace pacer) error {
	size, err := from.fs().Size(from.path(name))
	if err == nil {
		use := func(read func(vfs.File) error) error { return vfs.With(from.fs(), from.path(name), vfs.ReadOnly, read) }
		err = f.copyFile(name, fileCopy{use: use, to: size, pace: pace, progress: func(int64) {}})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return f.failed(f.logDir.files.Remove(f.files().path(name)))
	}
	return err
}

// fileCopy is a range of a source's file that is to be copied.
type fileCopy struct {
	// use runs one read of the file.
	use      func(read func(vfs.File) error) error
	from, to int64
	pace     pacer
	// progress is told how far the copy has got.
	progress func(position int64)
}

// copyFile cuts the named file off where the range begins, appends the range as far as the source has
// it, and syncs the file.
func (f *futureLog) copyFile(name string, c fileCopy) (err error) {
	file, err := f.logDir.files.Open(f.files().path(name), vfs.Ensure)
	if err != nil {
		return f.failed(err)
	}
	defer func() { err = errors.Join(err, f.failed(file.Close())) }()
	size, err := f.logDir.files.Size(f.files().path(name))
	if err == nil && size > c.from {
		err = file.Truncate(c.from)
	}
	if err != nil {
		return f.failed(err)
	}
	at := min(c.from, size)
	buffer := make([]byte, min(c.to-at, copyChunkBytes))
	for synced := at; at < c.to; {
		length, err := c.pace(min(c.to-at, copyChunkBytes))
		if err != nil {
			return err
		}
		chunk := buffer[:length]
		err = c.use(func(source vfs.File) error {
			n, err := source.ReadAt(chunk, at)
			chunk = chunk[:n]
			return err
		})
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(chunk) == 0 {
			break
		}
		if err := f.write(file, chunk, at); err != nil {
			return err
		}
		at += int64(len(chunk))
		if c.progress(at); at-synced >= copySyncBytes {
			if synced, err = at, file.Sync(); err != nil {
				return f.failed(err)
			}
		}
	}
	return f.failed(file.Sync())
}

// write has the lowest priority of the disk guard, so a copy never makes the directory refuse the
// appends of its own logs.
func (f *futureLog) write(file vfs.File, data []byte, at int64) error {
	guard, size := f.logDir.guard, int64(len(data))
	if err := guard.Acquire(size, diskguard.NewLog); err != nil {
		return err
	}
	defer guard.Release(size)
	_, err := file.WriteAt(data, at)
	return f.failed(err)
}
