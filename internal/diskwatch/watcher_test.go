package diskwatch

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// fixture watches the directories /a and /b, in a synctest bubble.
type fixture struct {
	*Watcher
	*testing.T
	memory  *memfs.FS
	a, b    *Disk
	ctx     context.Context
	running sync.WaitGroup
}

func run(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t, memory: memfs.New(1 << 30)}
		f.Watcher = New(f.memory, []string{"/a", "/b", "/a/metadata"}, zap.NewNop())
		f.a, f.b = f.Disk("/a"), f.Disk("/b")
		ctx, cancel := context.WithCancel(t.Context())
		defer f.running.Wait()
		defer cancel()
		f.ctx = ctx
		f.running.Go(func() { f.Watcher.Run(ctx) })
		for _, d := range f.disks {
			require.NoError(t, f.memory.Mkdir(d.dir))
			f.running.Go(func() { require.NoError(t, d.RunProbes(ctx)) })
		}
		time.Sleep(tick / 2)
		test(f)
	})
}

// delay makes each sync below prefix take a time. The function that it returns ends the delay at once.
func (f *fixture) delay(prefix string, length time.Duration) (end func()) {
	ctx, end := context.WithCancel(f.ctx)
	f.memory.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Sync && strings.HasPrefix(path, prefix) {
			select {
			case <-time.After(length):
			case <-ctx.Done():
			}
		}
		return nil
	})
	return end
}

// write writes and syncs a file in the background.
func (f *fixture) write(path string, size int) {
	f.running.Go(func() {
		require.NoError(f, vfs.With(f.FS(), path, vfs.Ensure, func(file vfs.File) error {
			_, _ = file.WriteAt(make([]byte, size), 0)
			return file.Sync()
		}))
	})
}

// timeUntil returns how long it takes until condition holds, which is at most two minutes.
func timeUntil(condition func() bool) time.Duration {
	began := time.Now()
	for !condition() && time.Since(began) < 2*time.Minute {
		time.Sleep(tick)
	}
	return time.Since(began)
}

func not(condition func() bool) func() bool { return func() bool { return !condition() } }

func TestAHungDiskIsFoundInTimeAndRecoversMoreSlowlyAfterARelapse(t *testing.T) {
	run(t, func(f *fixture) {
		for _, recovery := range []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second} {
			thaw, signal := f.delay("/a", time.Hour), f.a.WhenHung()
			f.write("/a/metadata", 1)
			require.InDelta(f, 2.2, timeUntil(f.a.Hung).Seconds(), 0.21)
			<-signal
			time.Sleep(time.Minute)
			require.Equal(f, time.Minute, f.Hung().HungFor())
			require.True(f, f.a.Slow())
			require.True(f, f.b.Responds(f.ctx))
			thaw()
			require.LessOrEqual(f, timeUntil(not(f.a.Hung)), tick)
			require.False(f, f.a.Responds(f.ctx))
			require.InDelta(f, recovery.Seconds(), timeUntil(not(f.a.Slow)).Seconds(), 0.21)
		}
	})
}

func TestAnIdleDiskThatHangsIsFound(t *testing.T) {
	run(t, func(f *fixture) {
		f.delay("/b", time.Hour)
		require.LessOrEqual(f, timeUntil(f.b.Hung), 7200*time.Millisecond)
	})
}

func TestADiskIsSlowForAsLongAsItsSyncsAre(t *testing.T) {
	for _, latency := range []time.Duration{800 * time.Millisecond, 1500 * time.Millisecond, 4 * time.Second} {
		run(t, func(f *fixture) {
			f.delay("/a", latency)
			f.write("/a/log", 1)
			require.LessOrEqual(f, timeUntil(f.a.Slow), 3*time.Second)
			require.Equal(f, 2*time.Minute, timeUntil(not(f.a.Slow)))
		})
	}
}

func TestOneSmallSyncThatHangsIsEnough(t *testing.T) {
	run(t, func(f *fixture) {
		f.delay("/a/journal", time.Hour)
		f.write("/a/journal", 1)
		require.Equal(f, 3*time.Second, timeUntil(f.a.Hung))
	})
}

func TestADiskThatWorksIsNotSlow(t *testing.T) {
	for name, load := range map[string]func(*fixture){
		"a long sync of much data": func(f *fixture) {
			f.delay("/a/segment", 6*time.Second)
			f.write("/a/segment", 32<<20)
		},
		"syncs of half a second": func(f *fixture) {
			f.delay("/a", 500*time.Millisecond)
			f.write("/a/log", 1)
		},
		"one pause of every sync": func(f *fixture) {
			time.AfterFunc(1900*time.Millisecond, f.delay("/a", time.Hour))
			f.write("/a/log", 1)
		},
	} {
		run(t, func(f *fixture) {
			load(f)
			require.Equal(f, 2*time.Minute, timeUntil(f.a.Slow), name)
		})
	}
}

func TestAnOverloadedDiskGivesWayOnlyOnce(t *testing.T) {
	run(t, func(f *fixture) {
		// load counts writes of 20 MiB/s, which would be slow to make.
		load := func(length time.Duration) {
			for range length / time.Second {
				f.a.operations.written.Add(20 << 20)
				time.Sleep(time.Second)
			}
		}
		// stall holds up every sync for a time, and returns after how long the disk counted as slow, or 0.
		stall := func(length time.Duration) (found time.Duration) {
			defer f.delay("/a", time.Hour)()
			f.write("/a/journal", 1)
			for began := time.Now(); time.Since(began) < length; time.Sleep(tick) {
				if found == 0 && f.a.Slow() {
					found = time.Since(began)
				}
			}
			return found
		}
		f.write("/a/segment", 100)
		synctest.Wait()
		require.EqualValues(f, 100, f.a.operations.written.Load())

		load(time.Minute)
		require.InDelta(f, 2.2, stall(6*time.Second).Seconds(), 0.21)
		for range 30 {
			load(time.Minute)
			require.Zero(f, stall(6*time.Second))
		}

		time.Sleep(time.Minute)
		require.InDelta(f, 2.2, stall(6*time.Second).Seconds(), 0.21, "an idle disk has no excuse")
		load(time.Minute)
		require.InDelta(f, 10, stall(time.Minute).Seconds(), 0.21, "no load explains a long stall")
		load(time.Minute)
		require.InDelta(f, 2.2, stall(6*time.Second).Seconds(), 0.21, "a disk that has hung is not trusted")
	})
}

func TestAPauseOfTheProcessIsNotHeldAgainstTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(memfs.New(0), []string{"/a"}, zap.NewNop()).Disk("/a")
		defer d.operations.begin().end()
		time.Sleep(time.Hour)
		d.operations.advance()
		require.False(t, d.judge(false))
	})
}

func TestAProbeFailsOnlyForAFaultOfTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := memfs.New(1 << 20)
		w, faults := New(memory, []string{"/a"}, zap.NewNop()), []error{syscall.ENOSPC, syscall.EMFILE, syscall.EIO}
		memory.SetHook(func(memfs.Op, string) (err error) {
			err, faults = faults[0], faults[1:]
			return err
		})
		go w.Run(t.Context())
		require.ErrorIs(t, w.Disk("/a").RunProbes(t.Context()), syscall.EIO)
	})
}

func TestAWriteButNoSyncIsRepeatedOnceRoomHasBeenMade(t *testing.T) {
	run(t, func(f *fixture) {
		var full atomic.Bool
		f.a.OnNoSpace(func() { full.Store(false) })
		for _, refused := range []memfs.Op{memfs.Open, memfs.Write, memfs.Rename, memfs.Sync} {
			full.Store(true)
			f.memory.SetHook(func(op memfs.Op, _ string) error {
				if op == refused && full.Load() {
					return syscall.ENOSPC
				}
				return nil
			})
			require.Equal(f, refused == memfs.Sync, vfs.ReplaceFile(f.FS(), "/a/state", []byte("x")) != nil, refused)
		}
	})
}
