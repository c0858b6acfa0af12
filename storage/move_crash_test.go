package storage

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// manualMove registers a move whose steps the test runs itself.
func (f *fixture) manualMove(target string) *move {
	mv := f.manager.addMove(f.Log, newFutureLog(f.dir(target)))
	require.NoError(f.t, mv.future.create(f.ID()))
	return mv
}

func (f *fixture) copyPass(mv *move, pace pacer) {
	saved, err := f.saveSegments()
	require.NoError(f.t, err)
	require.NoError(f.t, mv.future.catchUp(saved, pace))
}

func (f *fixture) swapNow(mv *move) {
	mv.swapTimeout = time.Hour // A busy machine is not a slow disk.
	swapped, err := mv.swap(math.MaxInt64)
	require.NoError(f.t, err)
	require.True(f.t, swapped)
	mv.finish(nil)
}

// TestAMoveKeepsUpWithEveryChange changes the log in every way between the reads of a move's passes, and
// cuts the power at every file operation of the swap.
func TestAMoveKeepsUpWithEveryChange(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*powerCutSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorkload(t, seed, segmentSizes[seed%4], seed%3 > 0, seed%2 == 0)
			w.options.Dirs = append(w.options.Dirs, "/other")
			w.restart()
			steps := w.steps()
			names := slices.Sorted(maps.Keys(steps))
			change := func(times int) {
				for range times {
					steps[names[w.random.IntN(len(names))]]()
				}
			}
			for _, target := range []string{"/other", "/data"} {
				change(15)
				mv := w.manualMove(target)
				for range 3 {
					w.copyPass(mv, func(wanted int64) (int64, error) {
						change(w.random.IntN(8) / 7)
						return min(wanted, 1+w.random.Int64N(2000)), nil
					})
					change(w.random.IntN(4))
				}
				w.check()
				for _, image := range w.cutPowerDuring(w.memory(), func() { w.swapNow(mv) }) {
					w.requireRecovery(image, w.model)
				}
				require.Equal(t, target, w.LogDir().Path())
				w.check()
				require.Equal(t, w.model.end, w.model.flushed)
				w.requireRecovery(w.memory().CutPower(w.random, 0), w.model)
			}
			w.stop()
			require.Zero(t, w.memory().OpenFiles())
		})
	}
}

// requireOnlyLog starts on an image with only some of the directories. Any log that it finds must hold
// exactly want. It then appends a record, and returns what the log holds and what a power cut leaves.
func (f *fixture) requireOnlyLog(image *memfs.FS, want []string, dirs ...string) ([]string, *memfs.FS) {
	options := f.options
	options.FS, options.Dirs = image, dirs
	manager, err := Open(options)
	require.NoError(f.t, err)
	defer func() { require.NoError(f.t, manager.Close(0)) }()
	require.NoError(f.t, manager.Start())
	manager.EnableJournal()
	logs := manager.Logs()
	if len(dirs) > 1 || len(logs) > 0 {
		require.Len(f.t, logs, 1)
		survivor := &fixture{Log: logs[0], t: f.t, clock: f.clock}
		require.Equal(f.t, want, survivor.contents())
		_, corrupt := survivor.FirstCorruptOffset()
		require.False(f.t, corrupt)
		require.NoError(f.t, survivor.Configure(f.config))
		survivor.put("later", strings.Join(dirs, ""))
		require.NoError(f.t, survivor.Flush())
		want = survivor.contents()
	}
	return want, image.CutPower(rand.New(rand.NewPCG(0, 0)), 0)
}

// requireOneLogWhicheverDirIsAway lets each of the two directories be away in turn, in either order.
func (f *fixture) requireOneLogWhicheverDirIsAway(image *memfs.FS, want []string) {
	a, b, both := []string{"/a"}, []string{"/b"}, []string{"/b", "/a"}
	for _, starts := range [][][]string{{both, a, b}, {a, b, both}, {b, a, both}} {
		files, holds := image.Kill(), want
		for _, dirs := range starts {
			holds, files = f.requireOnlyLog(files, holds, dirs...)
		}
	}
}

func newFlushedFixture(t *testing.T) *fixture {
	f := newFixture(t, syncing(200), withJournal, func(o *Options) { o.Dirs = []string{"/a", "/b"} })
	f.fill(3)
	require.NoError(t, f.Flush())
	return f
}

func TestACrashAtAnyPointOfAMoveLeavesOneWholeLog(t *testing.T) {
	t.Parallel()
	f, random := newFlushedFixture(t), rand.New(rand.NewPCG(1, 1))
	crashDuring := func(step func()) {
		want := f.contents()
		var images []*memfs.FS
		var mu sync.Mutex
		f.memory().SetHook(func(op memfs.Op, _ string) error {
			mu.Lock()
			defer mu.Unlock()
			if op != memfs.Read && op != memfs.Space {
				images = append(images, f.memory().Kill(), f.memory().CutPower(random, random.Float64()))
			}
			return nil
		})
		step()
		f.awaitJournals()
		f.memory().SetHook(nil)
		for _, image := range append(images, f.memory().CutPower(random, 0)) {
			f.requireOneLogWhicheverDirIsAway(image, want)
		}
	}
	var mv *move
	crashDuring(func() {
		mv = f.manualMove("/b")
		f.copyPass(mv, unpaced)
	})
	f.fill(1)
	require.NoError(t, f.Flush())
	crashDuring(func() {
		f.swapNow(mv)
		require.NoError(t, f.dir("/a").deleter.removeOwnFiles(f.dir("/a").deleter.paths[0]))
	})
	require.Empty(t, f.logDirsIn("/a"))
	f.stop()
}

func TestADiskThatFailsAtAnyPointOfAMoveLosesNothing(t *testing.T) {
	t.Parallel()
	for _, fault := range []struct {
		dir string
		err error
	}{{"/a", syscall.EIO}, {"/b", syscall.EIO}, {"/b", syscall.ENOSPC}} {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			t.Parallel()
			for healthy, failed := int64(0), true; failed; healthy++ {
				f := newFlushedFixture(t)
				want := f.contents()
				var operations atomic.Int64
				f.memory().SetHook(func(op memfs.Op, path string) error {
					takesSpace := op == memfs.Write || op == memfs.Mkdir || op == memfs.Open
					if strings.HasPrefix(path, fault.dir) && (takesSpace || errors.Is(fault.err, syscall.EIO)) && operations.Add(1) > healthy {
						return fault.err
					}
					return nil
				})
				f.manager.SetMoveRate(math.MaxInt64)
				if f.manager.Move(t.Context(), f.Log, f.dir("/b")) == nil {
					f.awaitMove()
				}
				failed = operations.Load() > healthy
				f.memory().SetHook(nil)
				if errors.Is(fault.err, syscall.ENOSPC) {
					require.NoError(t, f.dir("/b").Failure())
				}
				if f.LogDir().Failure() == nil {
					f.put("after", "the fault")
					require.NoError(t, f.Flush())
					want = f.contents()
				} else {
					require.Equal(t, fault.dir, f.LogDir().Path(), "only the disk that has failed may take the log with it")
				}
				f.requireOneLogWhicheverDirIsAway(f.memory().Kill(), want)
				_ = f.manager.Close(0) // It may repeat the failure.
			}
		})
	}
}

// failLastStepOfMove moves the log to /b, which fails as the future log is to get the partition's name.
func (f *fixture) failLastStepOfMove() {
	mv := f.manualMove("/b")
	f.memory().SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Rename && (path == mv.future.dir || path == mv.future.finalPath(f.ID())) {
			return syscall.EIO
		}
		return nil
	})
	mv.swapTimeout = time.Hour
	_, err := mv.swap(math.MaxInt64)
	require.Error(f.t, err)
	mv.finish(err)
	f.memory().SetHook(nil)
}

func TestALogThatMovesIntoAFailedDirectoryIsAnnouncedToo(t *testing.T) {
	t.Parallel()
	f := newFlushedFixture(t)
	var announced []*Log
	f.manager.SubscribeMoves(func(l *Log) { announced = append(announced, l) })
	f.failLastStepOfMove()
	require.Error(t, f.LogDir().Failure())
	require.Len(t, announced, 1)
	f.stop()
}

func TestTheSourceOfAMoveIsKeptIfItsTargetIsLost(t *testing.T) {
	t.Parallel()
	f := newFlushedFixture(t)
	f.failLastStepOfMove()
	f.stop()
	require.NoError(t, f.memory().Remove("/b"))
	manager, err := Open(f.options)
	require.NoError(t, err)
	require.NoError(t, manager.Start())
	_, err = manager.Create(testID, f.config)
	require.NoError(t, err)
	require.NoError(t, manager.Close(0))

	f.openOn(f.options.FS)
	require.Empty(t, f.contents())
	kept := f.logDirsIn("/a")
	require.True(t, len(kept) == 1 && hasRenamedSuffix(kept[0], straySuffix), kept)
	f.stop()
}

func TestTheTargetOfAMoveIsKeptIfItsSourceIsLost(t *testing.T) {
	t.Parallel()
	f := newFlushedFixture(t)
	f.failLastStepOfMove()
	f.stop()
	require.NoError(t, f.memory().Remove("/a"))
	manager, err := Open(f.options)
	require.NoError(t, err)
	require.NoError(t, manager.Start())
	_, err = manager.Create(testID, f.config)
	require.NoError(t, err)
	require.NoError(t, manager.Close(0))

	f.openOn(f.options.FS)
	kept := f.logDirsIn("/b")
	require.True(t, len(kept) == 1 && hasRenamedSuffix(kept[0], straySuffix), kept)
	f.stop()
}

func TestALogThatWinsOverAnotherStaysUntrustedAfterACrash(t *testing.T) {
	t.Parallel()
	f := newFlushedFixture(t)
	require.NoError(t, f.manager.Start())
	require.NoError(t, f.manager.Close(1))
	meanwhile := optionsFor(f.memory(), "/b")
	manager, err := Open(meanwhile)
	require.NoError(t, err)
	_, err = manager.Create(testID, f.config)
	require.NoError(t, err)
	require.NoError(t, manager.Close(0))

	f.options.Identities = map[string]DirIdentity{"/a": {Returned: true}}
	for range 2 {
		f.manager, err = Open(f.options)
		require.NoError(t, err)
		kept := f.manager.Logs()[0]
		require.EqualValues(t, 3, kept.LogEndOffset())
		require.False(t, kept.FlushedAllAcknowledged() || kept.LogDir().HadCleanShutdown())
		f.options.FS = f.loseUnsynced()
	}
}

func TestASourceThatIsRestoredFromBeforeTheMoveBecomesAStray(t *testing.T) {
	t.Parallel()
	f := newFlushedFixture(t)
	require.NoError(t, f.checkpoint())
	before := f.memory().Kill()
	f.swapNow(f.manualMove("/b"))
	// The newer log is the shorter one.
	require.NoError(t, f.TruncateTo(1))
	f.restart(func() { f.memory().Rewind("/a", before) })
	require.Equal(t, "/b/orders-3", f.Dir())
	require.Len(t, f.contents(), 1)
	require.True(t, hasRenamedSuffix(f.logDirsIn("/a")[0], straySuffix))
	f.stop()
}
