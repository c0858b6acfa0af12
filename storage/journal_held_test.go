package storage

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// withUnloadableLog returns a fixture whose log has three batches that only the journal has, and what a power
// cut leaves of it.
func withUnloadableLog(t *testing.T, checkpointed bool) (*fixture, *memfs.FS) {
	f := newFixture(t, syncing(0), withJournal)
	if checkpointed {
		require.NoError(t, f.checkpoint())
	}
	f.fillAndFlush(3)
	return f, f.loseUnsynced()
}

// refuseSegments is a hook that keeps the fixture's log from being loaded.
func (f *fixture) refuseSegments(op memfs.Op, path string) error {
	if op == memfs.Open && filepath.Dir(path) == f.Dir() && strings.HasSuffix(path, ".log") {
		return syscall.EACCES
	}
	return nil
}

// openWithoutLog opens the directory while the log cannot be loaded, and has another log turn the ring.
func (f *fixture) openWithoutLog(t *testing.T, files *memfs.FS, other string) *LogManager {
	options := f.options
	options.FS = files
	files.SetHook(f.refuseSegments)
	manager, err := Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = manager.Close(0) })
	require.Len(t, manager.UnloadedLogs(), 1)
	require.NoError(t, manager.Start())
	l, err := manager.Create(ID{TopicID: [16]byte{other[0]}, Topic: other}, syncing(0))
	require.NoError(t, err)
	(&fixture{t: t, Log: l, clock: f.clock}).fillAndFlush(40)
	return manager
}

func heldFiles(t *testing.T, files vfs.FS) (paths []string) {
	entries, err := files.List("/data/" + journalDir)
	require.NoError(t, err)
	for _, entry := range entries {
		if strings.Contains(entry.Name, ".held") {
			paths = append(paths, "/data/"+journalDir+"/"+entry.Name)
		}
	}
	return paths
}

// requireRecovered opens the directory, and returns the fixture's log as it is found there, or nil.
func (f *fixture) requireRecovered(t *testing.T, files *memfs.FS) *Log {
	options := f.options
	options.FS = files
	manager, err := Open(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = manager.Close(0) })
	for _, l := range manager.Logs() {
		if l.ID() == f.ID() {
			return l
		}
	}
	return nil
}

func TestTheJournalHoldsTheEntriesOfALogThatCannotBeLoaded(t *testing.T) {
	for _, checkpointed := range []bool{false, true} {
		t.Run(fmt.Sprint("checkpointed=", checkpointed), func(t *testing.T) {
			t.Parallel()
			f, files := withUnloadableLog(t, checkpointed)
			random := rand.New(rand.NewPCG(1, 1))
			requireWhole := func(files *memfs.FS) {
				l := f.requireRecovered(t, files)
				require.Equal(t, f.LogEndOffset(), l.LogEndOffset())
				require.True(t, l.FlushedAllAcknowledged())
				require.Empty(t, heldFiles(t, files))
			}
			require.NoError(t, f.openWithoutLog(t, files, "first").Close(5))
			files = files.CutPower(random, 0)
			manager := f.openWithoutLog(t, files, "second")
			require.Len(t, heldFiles(t, files), 1)
			requireWhole(files.CutPower(random, 0))

			// The cause goes away while the broker runs, and the power is cut at each step of the loading.

			steps := make(chan *memfs.FS, 1000)
			files.SetHook(func(_ memfs.Op, path string) error {
				if filepath.Dir(path) == f.Dir() || strings.Contains(path, ".held") {
					steps <- files.CutPower(rand.New(rand.NewPCG(uint64(len(steps)), 1)), 0.5)
				}
				return nil
			})
			l, err := manager.Create(f.ID(), syncing(0))
			files.SetHook(nil)
			require.NoError(t, err)
			require.Equal(t, f.LogEndOffset(), l.LogEndOffset())
			require.Empty(t, heldFiles(t, files))
			for steps <- files.CutPower(random, 0); len(steps) > 0; {
				requireWhole(<-steps)
			}
		})
	}
}

func TestALogWhoseHeldEntriesAreCorruptIsMarkedAsCorrupt(t *testing.T) {
	t.Parallel()
	f, files := withUnloadableLog(t, true)
	require.NoError(t, f.openWithoutLog(t, files, "other").Close(5))
	files = files.Kill()
	require.NoError(t, vfs.With(files, heldFiles(t, files)[0], vfs.Existing, func(file vfs.File) error {
		_, err := file.WriteAt([]byte("flipped"), 100)
		return err
	}))
	_, corrupt := f.requireRecovered(t, files).FirstCorruptOffset()
	require.True(t, corrupt)
}

func TestHeldEntriesDoNotBringADeletedLogBack(t *testing.T) {
	t.Parallel()
	f, files := withUnloadableLog(t, false)
	manager := f.openWithoutLog(t, files, "other")
	require.NoError(t, manager.Delete(manager.TakeUnloaded(f.ID())))
	require.Empty(t, heldFiles(t, files))
	require.Nil(t, f.requireRecovered(t, files.CutPower(rand.New(rand.NewPCG(1, 1)), 0)))
}

func TestALogIsNotMarkedAsStrayWithoutItsHeldEntries(t *testing.T) {
	t.Parallel()
	for _, checkpointed := range []bool{false, true} {
		f, files := withUnloadableLog(t, checkpointed)
		manager := f.openWithoutLog(t, files, "other")
		require.NoError(t, manager.MarkStray(manager.TakeUnloaded(f.ID())))
		require.Len(t, manager.UnloadedLogs(), 1)
		require.Equal(t, f.LogEndOffset(), f.requireRecovered(t, files.Kill()).LogEndOffset())
	}
}

func TestANewLogThatCannotBeRestoredAtTheStartIsRestoredLater(t *testing.T) {
	for name, c := range map[string]struct {
		left    []string
		refused []memfs.Op
	}{
		"unreadable":                  {nil, []memfs.Op{memfs.Open}},
		"read-only":                   {nil, []memfs.Op{memfs.Write}},
		"read-only, with a log.state": {[]string{stateFile}, []memfs.Op{memfs.Write}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, files := withUnloadableLog(t, false)
			require.NoError(t, vfs.EnsureDir(files, f.Dir()))
			for _, name := range c.left {
				require.NoError(t, ensureFile(files, f.path(name)))
			}
			files.SetHook(func(op memfs.Op, path string) error {
				if strings.HasPrefix(path, f.Dir()) && slices.Contains(c.refused, op) {
					return syscall.EACCES
				}
				return nil
			})
			manager := openStartedOn(t, files)
			require.Empty(t, manager.Logs())
			_, err := manager.Create(f.ID(), f.config)
			require.ErrorIs(t, err, syscall.EACCES)
			files.SetHook(nil)
			l, err := manager.Create(f.ID(), f.config)
			require.NoError(t, err)
			require.Equal(t, f.LogEndOffset(), l.LogEndOffset())
			require.Empty(t, heldFiles(t, files))
		})
	}
}

func TestTheHeldFileOfADeletedLogGoesAlsoFromAnIdleJournal(t *testing.T) {
	t.Parallel()
	f, files := withUnloadableLog(t, true)
	files.SetHook(f.refuseSegments)
	manager := openStartedOn(t, files)
	require.NoError(t, manager.Delete(manager.TakeUnloaded(f.ID())))
	for range 2 {
		require.NoError(t, manager.Close(5))
		manager = openStartedOn(t, files)
	}
	require.Empty(t, heldFiles(t, files))
}

// moveByHand moves a log's directory to another file system.
func moveByHand(t *testing.T, files *memfs.FS, from, to string) {
	require.NoError(t, vfs.EnsureDir(files, to))
	entries, err := files.List(from)
	require.NoError(t, err)
	for _, entry := range entries {
		data, err := files.ReadAll(filepath.Join(from, entry.Name))
		require.NoError(t, err)
		require.NoError(t, vfs.WriteFile(files, filepath.Join(to, entry.Name), data))
	}
	require.NoError(t, files.Remove(from))
}

func TestALogThatIsMovedAwayFromItsHeldEntriesIsNotUsedWithoutThem(t *testing.T) {
	const moved = "/other/orders-3"
	// stopAndMove leaves a clean-shutdown marker in /other, and moves the log from /data to a path.
	stopAndMove := func(t *testing.T, to string) (*fixture, *memfs.FS) {
		f, files := withUnloadableLog(t, true)
		f.options.Dirs = []string{"/data", "/other"}
		require.NoError(t, f.openWithoutLog(t, files, "another").Close(5))
		files.SetHook(nil)
		moveByHand(t, files, f.Dir(), to)
		f.options.FS = files
		return f, files
	}
	for _, readable := range []bool{true, false} {
		t.Run(fmt.Sprint("readable=", readable), func(t *testing.T) {
			t.Parallel()
			f, files := stopAndMove(t, moved)
			for range 3 {
				if !readable {
					files.SetHook(refuseOpen(moved + "/" + stateFile))
				}
				manager, err := Open(f.options)
				require.NoError(t, err)
				require.NoError(t, manager.Start())
				require.Len(t, manager.UnloadedLogs(), 1)
				files.SetHook(nil)
				_, err = manager.Create(f.ID(), f.config)
				require.ErrorContains(t, err, "move it back to /data")
				require.NoError(t, manager.Close(6))
			}
			moveByHand(t, files, moved, f.Dir())
			l := f.requireRecovered(t, files)
			require.Equal(t, f.LogEndOffset(), l.LogEndOffset())
			require.True(t, l.FlushedAllAcknowledged())
		})
	}
	t.Run("from a directory that is then given up", func(t *testing.T) {
		t.Parallel()
		f, files := stopAndMove(t, moved)
		f.options.Dirs = []string{"/other"}
		f.options.OfflineDirs = []DirStatus{{Path: "/data", State: DirMissing}}

		// A broker that has registered a clean stop cannot take that back.
		files.SetHook(refuseOpen(moved + "/" + stateFile))
		running, err := Open(f.options)
		require.NoError(t, err)
		require.NoError(t, running.Start())
		files.SetHook(nil)
		_, err = running.Create(f.ID(), f.config)
		require.ErrorContains(t, err, "restart the broker")
		require.NoError(t, running.Close(6))

		for range 2 {
			manager, err := Open(f.options)
			require.NoError(t, err)
			require.Len(t, manager.Logs(), 1)
			l := manager.Logs()[0]
			require.False(t, l.FlushedAllAcknowledged())
			require.False(t, l.LogDir().HadCleanShutdown())
			require.Zero(t, manager.CleanShutdownEpoch())
			require.NoError(t, manager.Close(0))
		}
	})
	t.Run("after they were dropped", func(t *testing.T) {
		t.Parallel()
		f, files := stopAndMove(t, "/aside")
		for range 2 {
			manager, err := Open(f.options)
			require.NoError(t, err)
			require.NoError(t, manager.Close(0))
		}
		moveByHand(t, files, "/aside", moved)
		_, corrupt := f.requireRecovered(t, files).FirstCorruptOffset()
		require.True(t, corrupt)
	})
}

func TestACorruptCopyOfALogGivesWayToALongerOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plain(1<<20))
	f.fill(3)
	f.stop()
	earlier, end := f.memory().Kill(), f.LogEndOffset()
	f.openOn(f.memory())
	f.fill(3)
	f.stop()
	moveByHand(t, f.memory(), f.Dir(), "/other/"+filepath.Base(f.Dir()))
	f.memory().Rewind("/data", earlier)
	f.remove(f.path(stateFile))

	manager, err := Open(optionsFor(f.memory(), "/data", "/other"))
	require.NoError(t, err)
	require.Len(t, manager.Logs(), 1)
	require.Greater(t, manager.Logs()[0].LogEndOffset(), end)
	require.NoError(t, manager.Close(0))
}

func TestALogWithoutACheckpointCanBeMovedByHandAfterAKill(t *testing.T) {
	for name, c := range map[string]struct {
		large, shortened bool
		wantIn           string
	}{
		"the journal lacks a large batch":     {large: true, wantIn: "/other"},
		"the files lack what the journal has": {shortened: true, wantIn: "/data"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, syncing(0), roomyJournal)
			if f.fillAndFlush(2); c.large {
				f.putLarge()
				require.NoError(t, f.Flush())
			}
			f.awaitJournals()
			files, moved := f.memory().Kill(), "/other/"+filepath.Base(f.Dir())
			moveByHand(t, files, f.Dir(), moved)
			if c.shortened {
				f.options.FS = files
				f.edit(filepath.Join(moved, filepath.Base(f.file(0, ".log"))), func(data []byte) []byte { return data[:len(data)/2] })
			}
			f.options.Dirs = []string{"/data", "/other"}
			for range 2 {
				l := f.requireRecovered(t, files)
				_, corrupt := l.FirstCorruptOffset()
				require.False(t, corrupt)
				require.Equal(t, f.LogEndOffset(), l.LogEndOffset())
				require.Equal(t, c.wantIn, l.LogDir().Path())
				files = files.CutPower(rand.New(rand.NewPCG(1, 1)), 0)
			}
		})
	}
}
