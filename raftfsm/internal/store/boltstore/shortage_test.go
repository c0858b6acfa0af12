package boltstore

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// onWarning is a logger that calls a function for each warning.
type onWarning struct {
	hclog.Logger
	call func()
}

func (w *onWarning) Warn(string, ...any) { w.call() }

// The libraries open their files themselves, so this test takes the process's descriptors away. No test
// of this package may run beside it.
func TestAShortageOfDescriptorsIsWaitedOut(t *testing.T) {
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	restore := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	exhaust := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max})) }
	defer restore()
	account, shortages := fdbudget.Alone(1024), 0
	account.OnShortage(func() { shortages++; restore() })
	files, dir := account.FS(vfs.OS{}), t.TempDir()
	path := filepath.Join(dir, "raft.db")
	require.NoError(t, vfs.WriteFile(files, filepath.Join(dir, "first"), nil)) // This starts the runtime's poller.

	exhaust()
	db, err := Backend{}.Open(files, path, false)
	require.NoError(t, err)
	exhaust()
	require.NoError(t, db.StoreLogs([]*raft.Log{{Index: 1, Data: make([]byte, 1<<20)}}))
	require.Equal(t, 1, shortages, "a write that makes the file grow needs no descriptor")
	require.NoError(t, db.Close())
	exhaust()
	require.NoError(t, Backend{}.Check(files, path))

	exhaust()
	logger := &onWarning{hclog.NewNullLogger(), func() {}}
	snapshots, err := Backend{}.Snapshots(files, dir, logger)
	require.NoError(t, err)
	exhaust()
	_, transport := raft.NewInmemTransport("")
	sink, err := snapshots.Create(1, 7, 2, raft.Configuration{}, 1, transport)
	require.NoError(t, err)
	_, err = io.WriteString(sink, "state")
	require.NoError(t, err)
	require.NoError(t, sink.Close())
	entries, err := files.List(filepath.Join(dir, store.SnapshotsDir))
	require.NoError(t, err)
	require.Equal(t, []vfs.Entry{{Name: sink.ID(), IsDir: true}}, entries)

	exhaust()
	_, data, err := snapshots.Open(sink.ID())
	require.NoError(t, err)
	require.NoError(t, data.Close())

	// The library warns of this directory after it has listed the snapshots, and before it opens ours.
	require.NoError(t, os.Mkdir(filepath.Join(dir, store.SnapshotsDir, "0.tmp"), 0o700))
	logger.call = func() { exhaust(); logger.call = func() {} }
	exhaust()
	list, err := snapshots.List()
	require.NoError(t, err)
	require.Len(t, list, 1)
	require.Equal(t, 8, shortages, "one for each exhaustion, and one for tidying up after Create")
}
