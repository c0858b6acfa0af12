package storage

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// This file brings a future log's files up to date with those of its source.

const (
	// copyChunkBytes is the most that is read and written at a time.
	copyChunkBytes = 1 << 20
	// copySyncBytes is how much is written between two syncs. More would delay the syncs of the other
	// logs on that disk.
	copySyncBytes = 8 << 20
)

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
