package memfs

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/ikada-io/ikada/internal/vfs"
)

// fileSystem is a directory that has been opened with vfs.FileSystem.
type fileSystem struct{ *file }

func (m *FS) openFileSystem(path string) (opened vfs.File, err error) {
	err = m.do(Open, path, func() error {
		dir := m.find(path)
		if dir == nil {
			return fs.ErrNotExist
		}
		m.open++
		opened = fileSystem{&file{fs: m, node: dir, path: path}}
		return nil
	})
	return opened, err
}

// Sync covers only the directory's own tree, which may be one of several disks in this FS.
func (f fileSystem) Sync() error {
	type pending struct {
		node    *node
		changes int
	}
	var tree []pending
	f.fs.mu.Lock()
	tree = append(tree, pending{f.node, f.node.changes})
	for i := 0; i < len(tree); i++ {
		for _, child := range tree[i].node.entries {
			tree = append(tree, pending{child, child.changes})
		}
	}
	f.fs.mu.Unlock()
	err := f.do(Sync, func() error {
		for _, p := range tree {
			p.node.sync(p.changes)
		}
		return nil
	})
	if errors.Is(err, syscall.EIO) {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		for _, p := range tree {
			if len(p.node.edits) > 0 {
				p.node.loseWrites()
			}
		}
	}
	return err
}
