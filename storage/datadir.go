package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
)

const (
	lockFile      = ".lock"
	cleanStopFile = "clean-stop"
)

type cleanStop struct {
	BrokerEpoch int64 `cbor:"1,keyasint"`
}

type dataDir struct {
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
func (s *Store) Usage() []DirUsage {
	usage := make([]DirUsage, len(s.dirs))
	for i, dir := range s.dirs {
		space, err := s.files.Space(dir.path)
		if err != nil {
			space = vfs.Space{Total: -1, Usable: -1}
		}
		usage[i] = DirUsage{dir.path, space.Total, space.Usable}
	}
	return usage
}

func (s *Store) openDirs() error {
	for i, path := range s.options.Dirs {
		dir, err := s.lockDir(path)
		if err != nil {
			return err
		}
		s.dirs = append(s.dirs, dir)
		epoch, err := s.readCleanEpoch(dir)
		if err != nil {
			return err
		}
		dir.clean = epoch > 0
		if i > 0 && epoch != s.cleanEpoch {
			epoch = 0
		}
		s.cleanEpoch = epoch
	}
	return nil
}

func (s *Store) lockDir(path string) (*dataDir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.dirs, func(dir *dataDir) bool { return dir.path == path }) {
		return nil, fmt.Errorf("the data directory %s is listed twice", path)
	}
	if err := vfs.EnsureDir(s.files, path); err != nil {
		return nil, fmt.Errorf("creating the data directory %s: %w", path, err)
	}
	lock, err := s.files.Lock(filepath.Join(path, lockFile))
	if errors.Is(err, vfs.ErrLocked) {
		return nil, fmt.Errorf("the data directory %s is in use by another process: stop that broker, or give this one a directory of its own", path)
	}
	if err != nil {
		return nil, fmt.Errorf("locking the data directory %s: %w", path, err)
	}
	return &dataDir{path: path, lock: lock, guard: diskguard.New(s.files, path, s.options.DiskReserveBytes, s.options.Logger)}, nil
}

func (s *Store) unlockDirs() (err error) {
	for _, dir := range s.dirs {
		err = errors.Join(err, dir.lock.Close())
	}
	return err
}

// readCleanEpoch takes a damaged marker for none.
func (s *Store) readCleanEpoch(dir *dataDir) (int64, error) {
	var marker cleanStop
	err := s.load(filepath.Join(dir.path, cleanStopFile), &marker)
	if lost(err) {
		return 0, nil
	}
	return marker.BrokerEpoch, err
}

func (s *Store) markClean(dir *dataDir, epoch int64) error {
	return vfs.ReplaceFile(s.files, filepath.Join(dir.path, cleanStopFile), frame.Seal(cleanStop{epoch}))
}

func (s *Store) unmarkClean(dir *dataDir) error {
	if err := s.files.Remove(filepath.Join(dir.path, cleanStopFile)); err != nil {
		return err
	}
	return s.files.SyncDir(dir.path)
}

// load reads a file that is sealed.
func (s *Store) load(path string, value any) error {
	data, err := vfs.ReadFile(s.files, path)
	if err != nil {
		return err
	}
	if err := frame.Open(data, value); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

// lost reports whether load found the file missing or damaged.
func lost(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, frame.ErrCorrupt)
}
