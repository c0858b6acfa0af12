package store_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
	"github.com/ikada-io/ikada/raftfsm/internal/store/boltstore"
	"github.com/ikada-io/ikada/raftfsm/internal/store/memstore"
)

// These tests are the contract of store.Backend, and run against each implementation.

const name = "raft.db"

// fixture is an empty directory for one Backend.
type fixture struct {
	store.Options
	t *testing.T
}

func forEachBackend(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for backend, options := range map[string]store.Options{
		"bolt":   {Dir: filepath.Join(t.TempDir(), "store"), Env: env.OS(), Backend: boltstore.Backend{}},
		"memory": {Dir: "/store", Env: env.Env{FS: memfs.New(1 << 30), Rand: env.SeededRand(1)}, Backend: memstore.Backend{}},
	} {
		t.Run(backend, func(t *testing.T) {
			require.NoError(t, vfs.EnsureDir(options.Env.FS, options.Dir))
			test(t, &fixture{options, t})
		})
	}
}

func (f *fixture) path() string { return filepath.Join(f.Dir, name) }

func (f *fixture) open(readOnly bool) store.DB {
	db, err := f.Backend.Open(f.Env.FS, f.path(), readOnly)
	require.NoError(f.t, err)
	return db
}

func (f *fixture) snapshots() raft.SnapshotStore {
	snapshots, err := f.Backend.Snapshots(f.Env.FS, f.Dir, hclog.NewNullLogger())
	require.NoError(f.t, err)
	return snapshots
}

func requireBounds(t *testing.T, db store.DB, wantFirst, wantLast uint64) {
	t.Helper()
	first, firstErr := db.FirstIndex()
	last, lastErr := db.LastIndex()
	require.NoError(t, errors.Join(firstErr, lastErr))
	require.Equal(t, []uint64{wantFirst, wantLast}, []uint64{first, last})
}

func TestEntriesAndValuesSurviveACloseAndARename(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		db := f.open(false)
		requireBounds(t, db, 0, 0)
		_, err := db.Get([]byte("k"))
		require.ErrorIs(t, err, store.ErrKeyNotFound)
		require.EqualError(t, err, "not found", "Raft compares the text")

		at := time.Unix(1e9, 5)
		for index := range uint64(6) {
			require.NoError(t, db.StoreLog(&raft.Log{Index: index + 1, Term: 1}))
		}
		require.NoError(t, errors.Join(db.DeleteRange(0, 2), db.DeleteRange(6, 6)))
		data := []byte("data")
		require.NoError(t, db.StoreLogs([]*raft.Log{{Index: 5, Term: 2, Type: raft.LogNoop, Data: data, Extensions: []byte("x"), AppendedAt: at}, {Index: 9}}))
		data[0] = 0 // The DB has a copy.
		require.NoError(t, errors.Join(db.Set([]byte("k"), []byte("old")), db.Set([]byte("k"), []byte("new"))))

		for range 2 {
			requireBounds(t, db, 3, 9)
			var log raft.Log
			for _, missing := range []uint64{2, 6, 10} {
				require.ErrorIs(t, db.GetLog(missing, &log), raft.ErrLogNotFound)
			}
			require.NoError(t, db.GetLog(5, &log))
			require.True(t, at.Equal(log.AppendedAt))
			require.Equal(t, raft.Log{Index: 5, Term: 2, Type: raft.LogNoop, Data: []byte("data"), Extensions: []byte("x"), AppendedAt: log.AppendedAt}, log)
			value, err := db.Get([]byte("k"))
			require.NoError(t, err)
			require.Equal(t, "new", string(value))

			require.NoError(t, errors.Join(db.Close(), f.Env.FS.Rename(f.Dir, f.Dir+"-moved")))
			f.Dir += "-moved"
			require.NoError(t, f.Backend.Check(f.Env.FS, f.path()))
			db = f.open(true)
		}
		require.Error(t, db.Set([]byte("k"), nil), "it is read-only")
		require.NoError(t, db.Close())
	})
}

func TestADatabaseHasOneWriter(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		db := f.open(false)
		for _, readOnly := range []bool{false, true} {
			_, err := f.Backend.Open(f.Env.FS, f.path(), readOnly)
			require.ErrorIs(t, err, store.ErrInUse)
		}
		require.NoError(t, db.Close())
		require.NoError(t, f.open(false).Close())
	})
}

func TestOnlyTheNewestCompleteSnapshotIsRetained(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		configuration := raft.Configuration{Servers: []raft.Server{{ID: "n", Address: "n"}}}
		_, transport := raft.NewInmemTransport("")
		write := func(index uint64, data string) raft.SnapshotSink {
			sink, err := f.snapshots().Create(store.SnapshotVersion, index, 2, configuration, 1, transport)
			require.NoError(t, err)
			_, err = io.WriteString(sink, data)
			require.NoError(t, err)
			return sink
		}
		first, overtaken, newest, cancelled := write(5, "first"), write(6, "overtaken"), write(7, "newest"), write(8, "cancelled")
		list, err := f.snapshots().List()
		require.NoError(t, err)
		require.Empty(t, list)
		require.NoError(t, errors.Join(first.Close(), newest.Close(), newest.Close(), overtaken.Close(), cancelled.Cancel(), cancelled.Close()))

		list, err = f.snapshots().List()
		require.NoError(t, err)
		require.Len(t, list, 1)
		meta, file, err := f.snapshots().Open(list[0].ID)
		require.NoError(t, err)
		data, err := io.ReadAll(file)
		require.NoError(t, errors.Join(err, file.Close()))
		require.Equal(t, "newest", string(data))
		require.Equal(t, []any{newest.ID(), uint64(7), uint64(2), configuration, uint64(1), int64(len(data))},
			[]any{meta.ID, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, meta.Size})
		_, _, err = f.snapshots().Open(first.ID())
		require.ErrorIs(t, err, fs.ErrNotExist)
	})
}

func TestAStoreThatLostItsLastWriteIsCorrupt(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		var before []byte
		for term := range uint64(2) {
			before, _ = f.Env.FS.ReadAll(f.path())
			s, err := store.Open(f.Options, name)
			require.NoError(t, err)
			require.NoError(t, errors.Join(s.SetTerm(term), s.Verify(), s.Close()))
		}
		require.NoError(t, vfs.WriteFile(f.Env.FS, f.path(), before))
		s, err := store.OpenReadOnly(f.Options, name)
		require.NoError(t, err)
		require.ErrorIs(t, s.Verify(), store.ErrCorrupt)
		require.NoError(t, s.Close())
	})
}

func TestCorruptionOfAnEarlierWriteIsNoticedWithoutTheWriteMarks(t *testing.T) {
	forEachBackend(t, func(t *testing.T, f *fixture) {
		s, err := store.Open(f.Options, name)
		require.NoError(t, err)
		for i, data := range []string{"first", "second", "third"} {
			require.NoError(t, s.StoreLog(&raft.Log{Index: uint64(i + 1), Term: 1, Type: raft.LogNoop, Data: []byte(data)}))
		}
		require.NoError(t, errors.Join(s.Close(), f.Env.FS.Remove(filepath.Join(f.Dir, "raft.witness"))))
		data, err := f.Env.FS.ReadAll(f.path())
		require.NoError(t, err)
		require.NoError(t, vfs.WriteFile(f.Env.FS, f.path(), bytes.ReplaceAll(data, []byte("second"), []byte("secone"))))
		if s, err = store.OpenReadOnly(f.Options, name); err == nil {
			err = errors.Join(s.Verify(), s.Close())
		}
		require.ErrorIs(t, err, store.ErrCorrupt)
	})
}
