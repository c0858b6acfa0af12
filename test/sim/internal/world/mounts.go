//go:build sim

package world

import (
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// mounts is a root file system with disks mounted on it. Each disk holds its files under their full paths.
type mounts struct {
	*memfs.FS
	mounted []mount
}

// mount is one process's view of a disk. The disk gets a copy of the files when the process ends.
type mount struct {
	disk  *Disk
	files *memfs.FS
	hook  memfs.Hook
}

// mount returns the process's view of the machine's disks.
func (p *Process) mount() vfs.FS {
	view := mounts{FS: memfs.New(memfs.Unlimited)}
	must(vfs.ReplaceFile(view.FS, secretFile, []byte(strings.Repeat("secret", 10))))
	var fstab []byte
	for _, d := range p.Disks {
		fstab = fmt.Appendf(fstab, "/dev%s %[1]s ext4 nofail\n", d.Point)
		must(vfs.EnsureDir(view.FS, d.Point))
		hook := func(op memfs.Op, path string) error { return p.beforeOperation(d, op, path) }
		d.FS.SetHook(hook)
		d.met = trouble{missing: d.Unmounted, noRoom: d.exhausted}
		view.mounted = append(view.mounted, mount{d, d.FS, hook})
	}
	must(vfs.EnsureDir(view.FS, "/etc"))
	must(vfs.WriteFile(view.FS, "/etc/fstab", fstab))
	return view
}

func (m mounts) find(path string) *mount {
	for i, each := range m.mounted {
		if rest, below := strings.CutPrefix(path, each.disk.Point); below && (rest == "" || rest[0] == '/') && !each.disk.Unmounted {
			return &m.mounted[i]
		}
	}
	return nil
}

func (m mounts) at(path string) *memfs.FS {
	if found := m.find(path); found != nil {
		return found.files
	}
	return m.FS
}

// look lets the faults of reads strike an operation that memfs gives to no hook.
func (m mounts) look(op, path string) error {
	if found := m.find(path); found != nil {
		if err := found.hook(memfs.Read, path); err != nil {
			return &fs.PathError{Op: op, Path: path, Err: err}
		}
	}
	return nil
}

func (m mounts) MountOf(path string) vfs.Mount {
	if found := m.find(path); found != nil {
		return vfs.Mount{Point: found.disk.Point, Root: "/", FileSystem: fmt.Sprint(found.disk.serial)}
	}
	return vfs.Mount{Point: "/", Root: "/", FileSystem: "root"}
}

// Device need not tell disks apart, since no directory of one leads to another.
func (mounts) Device(string) (uint64, error) { return 0, nil }

func (m mounts) Size(path string) (int64, error) {
	if err := m.look("stat", path); err != nil {
		return 0, err
	}
	return m.at(path).Size(path)
}

func (m mounts) List(dir string) ([]vfs.Entry, error) {
	if err := m.look("readdirent", dir); err != nil {
		return nil, err
	}
	return m.at(dir).List(dir)
}

// Space gives a disk the same size however much of it Disk.Fill has taken.
func (m mounts) Space(dir string) (vfs.Space, error) {
	space, err := m.at(dir).Space(dir)
	if space.Total = memfs.Unlimited; space.Inodes > 0 {
		space.Inodes = diskInodes
	}
	return space, err
}

func (m mounts) Open(path string, mode vfs.Mode) (vfs.File, error) {
	return m.at(path).Open(path, mode)
}

// Remove empties a directory name by name, so that a crash or an error can leave a part of it.
func (m mounts) Remove(path string) error {
	entries, _ := m.at(path).List(path) // A missing directory holds nothing.
	rand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	for _, entry := range entries {
		if err := m.Remove(path + "/" + entry.Name); err != nil {
			return err
		}
	}
	return m.at(path).Remove(path)
}

func (m mounts) ReadAll(path string) ([]byte, error) { return m.at(path).ReadAll(path) }
func (m mounts) Mkdir(path string) error             { return m.at(path).Mkdir(path) }
func (m mounts) Rename(from, to string) error        { return m.at(from).Rename(from, to) }
func (m mounts) RemoveEmptyDir(dir string) error     { return m.at(dir).RemoveEmptyDir(dir) }
func (m mounts) SyncDir(dir string) error            { return m.at(dir).SyncDir(dir) }
func (m mounts) Lock(path string) (io.Closer, error) { return m.at(path).Lock(path) }
