//go:build sim

package world

import (
	"fmt"
	"io"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// mounts is a root file system with disks mounted on it. Each disk holds its files under their full paths.
type mounts struct {
	*memfs.FS
	mounted []Disk
}

func (m mounts) diskOf(path string) *Disk {
	for i := range m.mounted {
		if rest, below := strings.CutPrefix(path, m.mounted[i].Point); below && (rest == "" || rest[0] == '/') {
			return &m.mounted[i]
		}
	}
	return nil
}

func (m mounts) at(path string) *memfs.FS {
	if d := m.diskOf(path); d != nil {
		return d.FS
	}
	return m.FS
}

func (m mounts) MountOf(path string) vfs.Mount {
	if d := m.diskOf(path); d != nil {
		return vfs.Mount{Point: d.Point, Root: "/", FileSystem: fmt.Sprint(d.serial)}
	}
	return vfs.Mount{Point: "/", Root: "/", FileSystem: "root"}
}

func (m mounts) Open(path string, mode vfs.Mode) (vfs.File, error) {
	return m.at(path).Open(path, mode)
}

func (m mounts) Size(path string) (int64, error)      { return m.at(path).Size(path) }
func (m mounts) ReadAll(path string) ([]byte, error)  { return m.at(path).ReadAll(path) }
func (m mounts) Mkdir(path string) error              { return m.at(path).Mkdir(path) }
func (m mounts) List(dir string) ([]vfs.Entry, error) { return m.at(dir).List(dir) }
func (m mounts) Rename(from, to string) error         { return m.at(from).Rename(from, to) }
func (m mounts) Remove(path string) error             { return m.at(path).Remove(path) }
func (m mounts) SyncDir(dir string) error             { return m.at(dir).SyncDir(dir) }
func (m mounts) Lock(path string) (io.Closer, error)  { return m.at(path).Lock(path) }
func (m mounts) Space(dir string) (vfs.Space, error)  { return m.at(dir).Space(dir) }
