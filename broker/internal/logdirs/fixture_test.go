package logdirs

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

const storeName = "__cluster_metadata"

// machine is a file system in memory whose top-level directories can be mounted and unmounted.
type machine struct {
	*memfs.FS
	t      *testing.T
	random *env.Rand
	// mounts holds the mounted disks by mount point. An unmounted disk's files are kept under /shelf.NAME.
	mounts map[string]vfs.Mount
	// metadataDir is metadata.log.dir, and identity what a start writes to the metaprops files.
	metadataDir string
	identity    raftfsm.Identity
}

// newMachine has the new disks "a" and "b" mounted at /a and /b.
func newMachine(t *testing.T) *machine {
	m := &machine{FS: memfs.New(1 << 30), t: t, random: env.SeededRand(1), mounts: map[string]vfs.Mount{}}
	m.identity = raftfsm.Identity{Cluster: "k", Broker: 1, Level: version.LevelLogDirs}
	m.mount("a", "/a")
	m.mount("b", "/b")
	return m
}

func (m *machine) MountOf(path string) vfs.Mount {
	if mount, mounted := m.mounts[path]; mounted {
		return mount
	}
	return vfs.Mount{Point: "/", Root: "/", FileSystem: "root"}
}

// mount mounts a disk, which is blank if it has not been mounted before.
func (m *machine) mount(disk, point string) {
	require.NoError(m.t, vfs.EnsureDir(m, "/shelf."+disk))
	require.NoError(m.t, m.Rename("/shelf."+disk, point))
	require.NoError(m.t, m.SyncDir("/"))
	m.mounts[point] = vfs.Mount{Point: point, Root: "/", FileSystem: disk}
}

func (m *machine) unmount(point string) {
	require.NoError(m.t, m.Rename(point, "/shelf."+m.mounts[point].FileSystem))
	require.NoError(m.t, vfs.EnsureDir(m, point))
	delete(m.mounts, point)
}

func (m *machine) empty(dir string) {
	require.NoError(m.t, m.Remove(dir))
	require.NoError(m.t, m.Mkdir(dir))
}

func (m *machine) put(path, content string) {
	require.NoError(m.t, vfs.EnsureDir(m, filepath.Dir(path)))
	require.NoError(m.t, vfs.ReplaceFile(m, path, []byte(content)))
}

func (m *machine) get(path string) string {
	data, err := m.ReadAll(path)
	require.NoError(m.t, err)
	return string(data)
}

// options takes log.dirs as one letter for each directory.
func (m *machine) options(dirs string) Options {
	var node config.Node
	for _, letter := range dirs {
		node.LogDirs = append(node.LogDirs, "/"+string(letter))
	}
	node.MetadataDir = filepath.Join(node.LogDirs[0], storeName)
	if m.metadataDir != "" {
		node.MetadataDir = filepath.Join(m.metadataDir, storeName)
	}
	return Options{Env: env.Env{FS: m, Rand: m.random}, RaftBackend: raftfsm.MemoryBackend(), Node: node}
}

// open does what a broker does before it registers.
func (m *machine) open(dirs string) *Layout {
	m.t.Helper()
	l, err := Find(m.options(dirs))
	require.NoError(m.t, err)
	if l.IsEnrolled() {
		require.NoError(m.t, l.Save())
	}
	return l
}

// start does what a broker does until it has registered.
func (m *machine) start(dirs string) *Layout {
	m.t.Helper()
	l := m.open(dirs)
	m.enrol(l.Node())
	require.NoError(m.t, l.OnRegistered())
	return l
}

// enrol writes what a binary writes that knows no directory IDs.
func (m *machine) enrol(node config.Node) {
	m.put(filepath.Join(node.MetadataDir, "raft.db"), "")
	for _, dir := range node.LogDirs {
		require.NoError(m.t, vfs.EnsureDir(m, dir))
	}
	require.NoError(m.t, metaprops.Properties{Identity: m.identity}.Write(m, node.LogDirs))
}

// finds starts the broker, and compares the outcome with want, which is as show writes it.
func (m *machine) finds(dirs, want string) *Layout {
	m.t.Helper()
	l := m.start(dirs)
	require.Equal(m.t, want, show(l))
	return l
}

func (m *machine) refuses(dirs string, reasons ...string) {
	m.t.Helper()
	_, err := Find(m.options(dirs))
	for _, reason := range reasons {
		require.ErrorContains(m.t, err, reason)
	}
}

func (m *machine) requireEmpty(dir string) {
	m.t.Helper()
	entries, err := m.List(dir)
	require.NoError(m.t, err)
	require.Empty(m.t, entries)
}

// show lists the directories, each with what is special about it.
func show(l *Layout) string {
	options := l.StorageOptions(storage.Options{})
	var words []string
	for _, path := range options.Dirs {
		words = append(words, path)
		if options.Identities[path].HoldsMetadata {
			words = append(words, "(store)")
		}
		if options.Identities[path].Returned {
			words = append(words, "(returned)")
		}
		if slices.Contains(l.OlderCopies(), path) {
			words = append(words, "(older)")
		}
	}
	for _, dir := range options.OfflineDirs {
		words = append(words, fmt.Sprintf("%s (%s)", dir.Path, map[storage.DirState]string{storage.DirMissing: "missing", storage.DirFailed: "failed"}[dir.State]))
	}
	return strings.Join(words, " ")
}

func idOf(l *Layout, path string) string {
	return l.StorageOptions(storage.Options{}).Identities[path].ID
}

func reasonOf(l *Layout) string { return l.StorageOptions(storage.Options{}).OfflineDirs[0].Reason }
