package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/segment"
	"github.com/ikada-io/ikada/storage/internal/workqueue"
)

const (
	lockFile          = ".lock"
	cleanShutdownFile = "clean-stop"
)

type cleanShutdownMarker struct {
	BrokerEpoch int64 `cbor:"1,keyasint"`
}

// LogDir is one log directory.
type LogDir struct {
	options               *Options
	shared                *segment.Shared
	failure               atomic.Pointer[dirFailure]
	flushes, startOffsets *workqueue.Queue[*Log]

	path  string
	lock  io.Closer
	guard *diskguard.Guard
	clean bool // it held a clean-stop marker at Open
	logs  int  // guarded by Store.mu
}

// DirUsage is the size of the file system that holds a data directory. Both numbers are -1 if it
// cannot be measured.
type DirUsage struct {
	Path                    string
	TotalBytes, UsableBytes int64
}

// Usage measures each data directory.
func (m *LogManager) Usage() []DirUsage {
	usage := make([]DirUsage, len(m.dirs))
	for i, dir := range m.dirs {
		space, err := m.files.Space(dir.path)
		if err != nil {
			space = vfs.Space{Total: -1, Usable: -1}
		}
		usage[i] = DirUsage{dir.path, space.Total, space.Usable}
	}
	return usage
}

func (m *LogManager) openDirs() error {
	for i, path := range m.options.Dirs {
		dir, err := m.lockDir(path)
		if err != nil {
			return err
		}
		m.dirs = append(m.dirs, dir)
		epoch, err := m.readCleanEpoch(dir)
		if err != nil {
			return err
		}
		dir.clean = epoch > 0
		if i > 0 && epoch != m.cleanEpoch {
			epoch = 0
		}
		m.cleanEpoch = epoch
	}
	return nil
}

func (m *LogManager) lockDir(path string) (*LogDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(m.dirs, func(dir *LogDir) bool { return dir.path == path }) {
		return nil, fmt.Errorf("the data directory %s is listed twice", path)
	}
	if err := vfs.EnsureDir(m.files, path); err != nil {
		return nil, fmt.Errorf("creating the data directory %s: %w", path, err)
	}
	lock, err := m.files.Lock(filepath.Join(path, lockFile))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is in use by another process: stop that broker, or give this one a directory of its own", path)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the data directory %s: %w", path, err)
	}
	d := &LogDir{options: &m.options, path: path, lock: lock, guard: diskguard.New(m.files, path, m.options.DiskReserveBytes, m.options.Logger)}
	d.shared = &segment.Shared{Files: m.files, Logger: m.options.Logger, Fail: d.fail}
	d.flushes, d.startOffsets = workqueue.New(parallelSyncs, (*Log).Flush), workqueue.New(parallelChores, (*Log).applyRequestedStart)
	return d, nil
}

// dirFailure is the first failure of a log directory.
type dirFailure struct {
	err error
	// reported is closed once Options.OnFailure has returned.
	reported chan struct{}
}

// Path returns the directory's absolute path.
func (d *LogDir) Path() string { return d.path }

// Failure returns the error that stopped all writing to the directory, or nil.
func (d *LogDir) Failure() error {
	if failure := d.failure.Load(); failure != nil {
		return failure.err
	}
	return nil
}

// fail stops all writing to the directory if cause is not nil.
func (d *LogDir) fail(cause error) error {
	if cause == nil {
		return nil
	}
	failure := &dirFailure{kafkaerr.New(kerr.KafkaStorageError, "the log directory %s has failed: %v", d.path, cause), make(chan struct{})}
	if d.failure.CompareAndSwap(nil, failure) {
		go func() {
			defer close(failure.reported)
			d.options.Logger.Error("a log directory has failed, so nothing more is written to it", zap.String("dir", d.path), zap.Error(cause))
			if d.options.OnFailure != nil {
				d.options.OnFailure(d, fmt.Errorf("the log directory %s has failed: %w", d.path, cause))
			}
		}()
	}
	return d.Failure()
}

func (m *LogManager) unlockDirs() (err error) {
	for _, dir := range m.dirs {
		if failure := dir.failure.Load(); failure != nil {
			<-failure.reported
		}
		err = errors.Join(err, dir.lock.Close())
	}
	return err
}

// readCleanEpoch takes a damaged marker for none.
func (m *LogManager) readCleanEpoch(dir *LogDir) (int64, error) {
	var marker cleanShutdownMarker
	err := m.load(filepath.Join(dir.path, cleanShutdownFile), &marker)
	if isMissingOrCorrupt(err) {
		return 0, nil
	}
	return marker.BrokerEpoch, err
}

func (m *LogManager) markClean(dir *LogDir, epoch int64) error {
	return vfs.ReplaceFile(m.files, filepath.Join(dir.path, cleanShutdownFile), frame.Seal(cleanShutdownMarker{epoch}))
}

func (m *LogManager) unmarkClean(dir *LogDir) error {
	if err := m.files.Remove(filepath.Join(dir.path, cleanShutdownFile)); err != nil {
		return err
	}
	return m.files.SyncDir(dir.path)
}

// load reads a file that is sealed.
func (m *LogManager) load(path string, value any) error {
	data, err := vfs.ReadFile(m.files, path)
	if err != nil {
		return err
	}
	if err := frame.Open(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// isMissingOrCorrupt reports whether load found the file missing or damaged.
func isMissingOrCorrupt(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, frame.ErrCorrupt)
}
