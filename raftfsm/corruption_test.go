package raftfsm

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// contents is all that Raft relies on in the store in dir, or the reason why it is refused.
func contents(dir string) (string, error) {
	s := &Store{options: onDisk(dir)}
	if err := s.openReadOnly(); err != nil {
		return "", err
	}
	defer func() { _ = s.Close() }()
	held := []any{s.identity}
	for _, key := range []string{"CurrentTerm", "LastVoteTerm", "LastVoteCand"} {
		value, err := s.db.Get([]byte(key))
		held = append(held, value, err)
	}
	snapshots, _ := s.db.Snapshots()
	meta, err := snapshots.Newest()
	held = append(held, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, meta.Size, err)
	last, _ := s.db.LastIndex()
	for index := meta.Index + 1; index <= last; index++ {
		var log raft.Log
		err := s.db.GetLog(index, &log)
		held = append(held, err, log.Index, log.Term, log.Type, string(log.Data))
	}
	return fmt.Sprint(held...), nil
}

// usedStore has a vote, a snapshot, and a log of several pages with a change of members in it.
func usedStore(t *testing.T) string {
	n := startFounder(t)
	n.propose(everyRecord())
	n.compact()
	n.admitNew().stop()
	for id := range int32(16) {
		n.propose(brokerRecord(id))
	}
	n.stop()
	return n.dir
}

func TestAFlippedBitIsNoticedOrChangesNothing(t *testing.T) {
	t.Parallel()
	dir := usedStore(t)
	want, err := contents(dir)
	require.NoError(t, err)
	paths, err := filepath.Glob(filepath.Join(dir, store.SnapshotsDir, "*", "*"))
	require.NoError(t, err)
	seed := rand.Uint64()
	random := rand.New(rand.NewPCG(seed, 0))
	for _, path := range append(paths, filepath.Join(dir, storeFile)) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		noticed := 0
		for at, original := range data {
			// The start of a page holds its pointers and sizes; the rest is sampled.
			inUse := slices.Max(data[at-at%4096:][:16]) > 0
			if !inUse || at%4096 >= 112 && (original == 0 || random.IntN(24) > 0) {
				continue
			}
			bit := byte(1) << random.IntN(8)
			_, err := file.WriteAt([]byte{original ^ bit}, int64(at))
			require.NoError(t, err)
			if got, err := contents(dir); err != nil {
				require.ErrorIs(t, err, ErrCorrupt, "seed %d, byte %d of %s", seed, at, path)
				noticed++
			} else {
				require.True(t, got == want, "seed %d: bit %#x of byte %d of %s passed", seed, bit, at, path)
			}
			_, err = file.WriteAt([]byte{original}, int64(at))
			require.NoError(t, err)
		}
		require.NoError(t, file.Close())
		require.Positive(t, noticed, path)
	}
}

func TestAStoreThatHoldsLessOrOtherThanItDidIsCorrupt(t *testing.T) {
	t.Parallel()
	rewrite := func(t *testing.T, path string, change func([]byte) []byte) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, change(data), 0o600))
	}
	inStore := func(t *testing.T, dir string, change func(*store.Store) error) {
		s, err := OpenStore(onDisk(dir))
		require.NoError(t, err)
		require.NoError(t, change(s.db))
		require.NoError(t, s.Close())
	}
	// undone leaves the file as bolt does when it falls back on its previous commit.
	undone := func(write func(*store.Store) error) func(*testing.T, string, string) {
		return func(t *testing.T, dir, path string) {
			rewrite(t, path, func(before []byte) []byte {
				inStore(t, dir, write)
				return before
			})
		}
	}
	for cause, spoil := range map[string]func(t *testing.T, dir, path string){
		"it is empty": func(t *testing.T, _, path string) { require.NoError(t, os.Truncate(path, 0)) },
		"of its":      func(t *testing.T, _, path string) { require.NoError(t, os.Truncate(path, int64(2*os.Getpagesize()))) },
		"lost the last write of LastVoteCand": undone(func(s *store.Store) error {
			return s.Set([]byte("LastVoteCand"), []byte("another"))
		}),
		"but had reached": undone(func(s *store.Store) error {
			last, _ := s.LastIndex()
			return s.StoreLog(&raft.Log{Index: last + 1, Term: 2, Type: raft.LogNoop})
		}),
		"cannot read the stored LastVoteCand": func(t *testing.T, dir, path string) {
			inStore(t, dir, func(s *store.Store) error { return s.Set([]byte("LastVoteCand"), []byte("candidate-0")) })
			rewrite(t, path, func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("candidate-0"), []byte("candidate-1")) })
		},
		"cannot read entry": func(t *testing.T, _, path string) {
			rewrite(t, path, func(data []byte) []byte {
				return bytes.ReplaceAll(data, []byte("Suffrage\x01"), []byte("Suffrage\x00"))
			})
		},
		"cannot read its snapshot": func(t *testing.T, dir, _ string) {
			metas, _ := filepath.Glob(filepath.Join(dir, store.SnapshotsDir, "*", "meta.json"))
			rewrite(t, metas[0], func(data []byte) []byte {
				return bytes.ReplaceAll(data, []byte(`"Suffrage":0`), []byte(`"Suffrage":1`))
			})
		},
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			dir := usedStore(t)
			spoil(t, dir, filepath.Join(dir, storeFile))
			_, err := OpenStore(onDisk(dir))
			require.ErrorIs(t, err, ErrCorrupt)
			require.ErrorContains(t, err, cause)
		})
	}
}

func TestALeaderWhoseSnapshotIsCorruptStops(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"state.bin", "meta.json"} {
		t.Run(name, func(t *testing.T) {
			leader := startFounder(t)
			leader.propose(everyRecord())
			snapshot := leader.compact()
			require.NoError(t, os.Truncate(filepath.Join(leader.dir, store.SnapshotsDir, snapshot.ID, name), 20))

			follower := newNode(t)
			require.NoError(t, follower.start(leader))
			leader.change(AddNonvoter, follower)
			require.Eventually(t, func() bool { return leader.failure.Load() != nil }, time.Minute, time.Millisecond)
			require.ErrorIs(t, *leader.failure.Load(), ErrCorrupt)
		})
	}
}
