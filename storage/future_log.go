package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const (
	// futureSuffix ends the name of a future log's directory, as in Kafka.
	futureSuffix = "-future"
	// futureTopicBytes is how much of the topic's name fits into that name.
	futureTopicBytes = 215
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
	if deleted, ok := f.rename(deletedSuffix); ok {
		f.logDir.deleter.add(deleted)
	}
}

// rename durably gives the future log's directory another suffix, and reports whether that worked.
func (f *futureLog) rename(suffix string) (path string, ok bool) {
	d, path := f.logDir, strings.TrimSuffix(f.dir, futureSuffix)+suffix
	return path, f.dir != "" && d.Failure() == nil &&
		f.failed(d.files.Rename(f.dir, path)) == nil && f.failed(d.files.SyncDir(filepath.Dir(f.dir))) == nil
}

// failed returns err, an error of the target's disk. It fails that directory, unless the disk is only
// full or refuses a name: no log depends on the files of a future log.
func (f *futureLog) failed(err error) error {
	if vfs.IsOutOfSpace(err) || errors.Is(err, syscall.ENAMETOOLONG) {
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
