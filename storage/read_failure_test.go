package storage

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

func TestALogThatCannotBeReadIsCorruptOrFailsItsDirectory(t *testing.T) {
	t.Parallel()
	readers := map[string]func(f *fixture, located Slice) error{
		"a located slice": func(_ *fixture, located Slice) error { return located.ReadInto(make([]byte, located.Len())) },
		"a read": func(f *fixture, _ Slice) error {
			slice, err := f.Read(0, f.LogEndOffset(), 1000, true)
			slice.Release()
			return err
		},
		"compaction":   func(f *fixture, _ Slice) error { _, err := compactLog(f.Log, unthrottled); return err },
		"the scrubber": func(f *fixture, _ Slice) error { return scrubLog(f.Log, unthrottled) },
	}
	for name, read := range readers {
		for _, failing := range []memfs.Op{memfs.Read, memfs.Open} {
			core, logged := observer.New(zap.WarnLevel)
			f := newFixture(t, compacted(2*filledSize), func(o *Options) { o.Logger = zap.New(core) })
			f.fill(10)
			f.AdvanceHighWatermark(f.LogEndOffset())
			require.NoError(t, f.checkpoint())
			located, err := f.Read(0, f.LogEndOffset(), 1000, true)
			require.NoError(t, err)
			f.manager.files.CloseAll()
			f.memory().SetHook(func(op memfs.Op, path string) error {
				if op == failing && filepath.Base(path) == segment.Name(0, segment.LogSuffix) {
					return syscall.EIO
				}
				return nil
			})
			err = read(f, located)
			located.Release()
			require.True(t, err != nil || name == "the scrubber", name)
			_ = f.manager.Close(0) // It waits for the report of a failure.
			if failing == memfs.Read {
				require.EqualValues(t, 1, f.corruptions.Load(), name)
				require.Zero(t, f.failures.Load(), name)
			} else {
				require.EqualValues(t, 1, f.failures.Load(), name)
			}
			require.NotZero(t, logged.FilterLevelExact(zap.ErrorLevel).Len(), name)
		}
	}
}

func TestADirectoryRemembersThatSendfileIsUnsupported(t *testing.T) {
	t.Parallel()
	for cause, unsupported := range map[syscall.Errno]bool{syscall.EINVAL: true, syscall.ENOSYS: true, syscall.EOPNOTSUPP: true, syscall.EIO: false} {
		core, logged := observer.New(zap.InfoLevel)
		f := newFixture(t, plain(0), onDisk(t), func(o *Options) { o.Logger = zap.New(core) })
		f.fill(1)
		slice, err := f.Read(0, 1, 1000, true)
		require.NoError(t, err)
		for range 3 {
			slice.OnSendfileError(os.NewSyscallError("sendfile", cause))
		}
		_, _, offered := slice.Descriptor()
		require.Equal(t, !unsupported, offered, cause)
		require.Equal(t, 1, logged.FilterMessageSnippet("sendfile").Len(), cause)
		slice.Release()
		f.stop()
	}
}

// failingCloses is a file system that, like NFS, reports a failed write when the file is closed.
type failingCloses struct {
	vfs.FS
	fails func() bool
}

func (c failingCloses) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := c.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return &failingClose{File: f, path: path, fails: c.fails}, nil
}

type failingClose struct {
	vfs.File
	path    string
	fails   func() bool
	written atomic.Bool
}

func (f *failingClose) WriteAt(data []byte, at int64) (int, error) {
	f.written.Store(true)
	return f.File.WriteAt(data, at)
}

func (f *failingClose) Close() error {
	err := f.File.Close()
	if f.written.Load() && f.fails() {
		return &fs.PathError{Op: "close", Path: f.path, Err: syscall.EIO}
	}
	return err
}

func TestAnyFailedCloseOfAWrittenFileFailsTheDirectory(t *testing.T) {
	t.Parallel()
	for victim := int32(1); ; victim++ {
		var armed atomic.Bool
		var closes atomic.Int32
		f := newFixture(t, compacted(2*filledSize), func(o *Options) {
			o.FS = failingCloses{o.FS, func() bool { return armed.Load() && closes.Add(1) == victim }}
		})
		armed.Store(true)
		for range 8 {
			_, _ = f.Append(f.keyed("key", "value"), 0)
		}
		f.manager.files.CloseAll()
		failedBefore := closes.Load() >= victim
		if err := f.Flush(); failedBefore {
			require.ErrorIs(t, err, kerr.KafkaStorageError)
		}
		f.AdvanceHighWatermark(f.LogEndOffset())
		_, _ = compactLog(f.Log, unthrottled)
		_, _ = f.Append(f.keyed("key", "value"), 0)
		err := f.manager.Close(0)
		if closes.Load() < victim {
			require.NoError(t, err)
			require.Greater(t, victim, int32(5))
			return
		}
		require.ErrorContains(t, err, "close /data/", "close %d", victim)
		require.EqualValues(t, 1, f.failures.Load(), "close %d", victim)
	}
}

func TestAWriteThatIsLostWhileItsFileIsClosedFailsTheFlush(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	var reads atomic.Int32
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Read && strings.HasSuffix(path, segment.LogSuffix) {
			reads.Add(1)
		}
		return nil
	})
	f.fill(3)
	require.NoError(t, f.Flush())
	f.manager.files.CloseAll()
	f.fill(3)
	require.NoError(t, f.Flush())
	require.Zero(t, reads.Load(), "a file that was open from each write to its sync is not read back")

	f.fill(3)
	f.manager.files.CloseAll()
	f.fill(3)
	require.NoError(t, f.checkpoint())
	require.NoError(t, f.checkpoint())
	require.EqualValues(t, 1, reads.Load())

	// After a failed writeback the kernel drops the inode, and the disk has zeros in place of a page.
	flushed, size := f.FlushedOffset(), f.Size()
	f.fill(3)
	f.manager.files.CloseAll()
	require.NoError(t, vfs.With(f.memory(), filepath.Join(f.Dir(), segment.Name(0, segment.LogSuffix)), vfs.Existing, func(file vfs.File) error {
		_, err := file.WriteAt(make([]byte, 30), size+filledSize+40)
		return err
	}))
	f.fill(3)
	require.ErrorContains(t, f.Flush(), "a write did not reach the disk")
	require.Equal(t, flushed, f.FlushedOffset())
	f.refuses(f.keyed("a", "b"), kerr.KafkaStorageError)
}

func TestRecoveredBatchesThatAreLostWhileTheirFileIsClosedFailTheCheckpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(0))
	require.NoError(t, f.checkpoint())
	f.fill(3)
	f.openOn(f.memory().Kill())
	require.EqualValues(t, 3, f.LogEndOffset())
	f.manager.files.CloseAll()
	f.flip(f.file(0, segment.LogSuffix), filledSize+80)
	require.ErrorContains(t, f.checkpoint(), "a write did not reach the disk")
}
