package store_test

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

func TestRaftCannotStartOnALogWhoseBeginningIsInNoSnapshot(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		s, err := store.Open(f.Options, name)
		require.NoError(t, err)
		defer func() { require.NoError(t, s.Close()) }()
		require.NoError(t, s.StoreLog(&raft.Log{Index: 5, Term: 1}))
		_, err = s.ForRaft(hclog.NewNullLogger(), &store.Halt{})
		require.ErrorIs(t, err, store.ErrCorrupt)
	})
}

func TestRaftCannotStartWithoutASnapshotThatHasJustBeenLost(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		s, err := store.Open(f.Options, name)
		require.NoError(t, err)
		defer func() { require.NoError(t, s.Close()) }()
		stores, err := s.ForRaft(hclog.NewNullLogger(), &store.Halt{OnHalt: func(error) {}})
		require.NoError(t, err)
		_, transport := raft.NewInmemTransport("")
		sink, err := stores.Snapshots.Create(store.SnapshotVersion, 1<<32, 1, raft.Configuration{}, 1, transport)
		require.NoError(t, err)
		require.NoError(t, sink.Close())

		dir := filepath.Join(f.Dir, store.SnapshotsDir)
		require.NoError(t, f.Env.FS.Remove(dir))
		require.NoError(t, f.Env.FS.Mkdir(dir))
		_, err = stores.Snapshots.List()
		require.ErrorIs(t, err, store.ErrCorrupt)
	})
}
