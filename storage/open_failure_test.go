package storage

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// failingOnce fails one operation, which may also be a Size or a List.
type failingOnce struct {
	*memfs.FS
	left   atomic.Int64
	failed atomic.Pointer[string]
}

func failOnce(files *memfs.FS, after int64) *failingOnce {
	f := &failingOnce{FS: files}
	f.left.Store(after)
	files.SetHook(f.hook)
	return f
}

func (f *failingOnce) hook(op memfs.Op, path string) error {
	if f.left.Add(-1) != -1 {
		return nil
	}
	f.failed.Store(new(fmt.Sprint(op, " ", path)))
	return syscall.EIO
}

func (f *failingOnce) Size(path string) (int64, error) {
	if err := f.hook("stat", path); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return f.FS.Size(path)
}

func (f *failingOnce) List(path string) ([]vfs.Entry, error) {
	if err := f.hook("list", path); err != nil {
		return nil, &fs.PathError{Op: "readdirent", Path: path, Err: err}
	}
	return f.FS.List(path)
}

// requireNoFailureOfOpenLosesAnything fails each operation of Open in turn, and then opens the directories again.
func (f *fixture) requireNoFailureOfOpenLosesAnything(image *memfs.FS, want []string) {
	options := f.options
	for after := int64(0); ; after++ {
		files := failOnce(image.Kill(), after)
		options.FS = files
		manager, err := Open(options)
		if err == nil {
			_ = manager.Close(0) // It may be the one to meet the failure.
		}
		failed := files.failed.Load()
		if failed == nil {
			return
		}
		options.FS = files.CutPower(rand.New(rand.NewPCG(uint64(after), 0)), 0.5)
		manager, err = Open(options)
		require.NoError(f.t, err, *failed)
		require.Len(f.t, manager.Logs(), 1, *failed)
		survivor := &fixture{Log: manager.Logs()[0], t: f.t, clock: f.clock}
		require.Equal(f.t, want, survivor.contents(), *failed)
		require.Equal(f.t, testID, survivor.ID(), *failed)
		require.True(f.t, survivor.FlushedAllAcknowledged(), *failed)
		require.NoError(f.t, manager.Close(0), *failed)
	}
}

func TestNoFailedOperationOfOpenLosesARecord(t *testing.T) {
	t.Parallel()
	steps := map[string]func(*fixture){
		"a new log": func(*fixture) {},
		"a checkpoint": func(f *fixture) {
			require.NoError(f.t, f.checkpoint())
		},
		"a move": func(f *fixture) {
			mv := f.manualMove("/b")
			f.copyPass(mv, unpaced)
			f.swapNow(mv)
		},
	}
	for name, step := range steps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, random := newFlushedFixture(t), rand.New(rand.NewPCG(1, 1))
			defer f.stop()
			want, images := f.contents(), []*memfs.FS{f.memory().Kill(), f.memory().CutPower(random, 0)}
			var mu sync.Mutex
			f.memory().SetHook(func(op memfs.Op, _ string) error {
				mu.Lock()
				defer mu.Unlock()
				if op == memfs.SyncDir {
					images = append(images, f.memory().Kill(), f.memory().CutPower(random, 0.5))
				}
				return nil
			})
			step(f)
			f.awaitJournals()
			f.memory().SetHook(nil)
			for _, image := range images {
				f.requireNoFailureOfOpenLosesAnything(image, want)
			}
		})
	}
}
