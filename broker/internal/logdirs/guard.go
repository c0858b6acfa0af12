package logdirs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/vfs"
)

// errVanished is not fs.ErrNotExist, which callers take as a reason to create what is missing.
var errVanished = errors.New("the data directory has no file " + idFileName + " now, so its disk may have been unmounted")

// Guard is a broker's file system, with two rules for its directories.
//
// Nothing is created in a directory that has lost its ID file, or that has none yet and has lost its mount.
// Files are opened by path, so they would otherwise land on the bare mount point of a disk that has gone,
// and be hidden once that is back. Only the entries at the top need the check, since anything deeper needs
// one of those as its parent.
//
// While the broker starts, a directory whose disk hangs is given up. See startFS.
type Guard struct {
	vfs.FS
	dirs []*guardedDir
}

// guardedDir is a configured directory.
type guardedDir struct {
	path string
	// hadID means that the directory has been seen with an ID file since BeginStart.
	hadID atomic.Bool
	// mountPoint is where the directory's file system was mounted when the start found it, if that is known.
	mountPoint atomic.Pointer[string]
	start      startState
}

// NewGuard guards the directories of node. It does no I/O, and includes a call of BeginStart.
func NewGuard(files vfs.FS, node config.Node, logger *zap.Logger) *Guard {
	g := &Guard{}
	for _, path := range append(slices.Clone(node.LogDirs), filepath.Dir(node.MetadataDir)) {
		if path = absolute(path); !slices.ContainsFunc(g.dirs, func(d *guardedDir) bool { return d.path == path }) {
			g.dirs = append(g.dirs, &guardedDir{path: path})
		}
	}
	// A directory that lies inside another comes before that.
	slices.SortStableFunc(g.dirs, func(a, b *guardedDir) int { return len(b.path) - len(a.path) })
	g.FS = startFS{files, g.dirs, logger}
	g.BeginStart()
	return g
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path // Without a working directory, the start fails on its own.
}

// Open implements vfs.FS.
func (g *Guard) Open(path string, mode vfs.Mode) (file vfs.File, err error) {
	if mode != vfs.Ensure && mode != vfs.Empty {
		return g.FS.Open(path, mode)
	}
	err = g.create("open", path, func() error {
		file, err = g.FS.Open(path, mode)
		return err
	})
	if err != nil && file != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, err
}

// Mkdir implements vfs.FS.
func (g *Guard) Mkdir(path string) error {
	return g.create("mkdir", path, func() error { return g.FS.Mkdir(path) })
}

// Rename implements vfs.FS. It is by a rename that a new directory gets its ID file.
func (g *Guard) Rename(from, to string) error {
	err := g.FS.Rename(from, to)
	if err == nil && filepath.Base(to) == idFileName {
		for _, d := range g.dirs {
			if d.path == filepath.Dir(absolute(to)) {
				d.hadID.Store(true)
			}
		}
	}
	return err
}

// create runs an operation that may create path, unless that would be on a bare mount point. The disk may
// go between the check and the operation, so it checks again, and takes back what it has made.
func (g *Guard) create(op, path string, operation func() error) error {
	whole := absolute(path)
	i := slices.IndexFunc(g.dirs, func(d *guardedDir) bool { return d.path == whole || d.path == filepath.Dir(whole) })
	if i < 0 {
		return operation()
	}
	d := g.dirs[i]
	if g.hasVanished(d) {
		return &fs.PathError{Op: op, Path: path, Err: errVanished}
	}
	if err := operation(); err != nil || !g.hasVanished(d) {
		return err
	}
	return errors.Join(&fs.PathError{Op: op, Path: path, Err: errVanished}, g.Remove(path))
}

func (g *Guard) hasVanished(d *guardedDir) bool {
	// This is read first, because a new directory may get its ID just after the look has missed it.
	hadID := d.hadID.Load()
	_, err := g.Size(filepath.Join(d.path, idFileName))
	if err == nil {
		d.hadID.Store(true)
	}
	return errors.Is(err, fs.ErrNotExist) && (hadID || g.isMountedElsewhere(d))
}

func (g *Guard) isMountedElsewhere(d *guardedDir) bool {
	before := d.mountPoint.Load()
	if before == nil || *before == "" {
		return false
	}
	now := g.MountOf(d.path).Point
	return now != "" && now != *before
}
