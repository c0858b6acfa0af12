package objectstore_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/objectstore"
	"github.com/ikada-io/ikada/internal/testutil/teststore"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

func TestAMissingDirectoryIsNeverCreated(t *testing.T) {
	parent := t.TempDir()
	teststore.RequireAllFail(t, openDir(t, vfs.OS{}, filepath.Join(parent, "store")), "does not exist; create or mount it")
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Empty(t, entries)
	teststore.RequireAllFail(t, openDir(t, memfs.New(1<<20), "/store"), "does not exist; create or mount it")
}

func TestAFileIsNoStore(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	teststore.RequireAllFail(t, openDir(t, vfs.OS{}, file), "not a directory")
}

func TestNoEmptyDirectoryIsLeftOrListed(t *testing.T) {
	dir := t.TempDir()
	store := openDir(t, vfs.OS{}, dir)
	require.NoError(t, teststore.Put(t.Context(), store, "a/b/c", nil))
	require.NoError(t, store.Delete(t.Context(), []string{"a/b/c"}))
	require.Error(t, store.Put(t.Context(), "d/e/f", 1, iotest.ErrReader(io.ErrClosedPipe)))
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, entries)

	require.NoError(t, os.MkdirAll(filepath.Join(dir, "left", "over"), 0o700))
	require.Empty(t, teststore.Names(t, store, ""))
}

func TestAPutSurvivesTheRemovalOfItsDirectoryAtAnyStep(t *testing.T) {
	for step := range 12 {
		files := newMemory(t)
		steps := 0
		files.SetHook(func(op memfs.Op, _ string) error {
			if op != memfs.Remove {
				if steps++; steps == step {
					_, _ = files.RemoveEmptyDir("/store/a/b"), files.RemoveEmptyDir("/store/a")
				}
			}
			return nil
		})
		store := openDir(t, files, "/store")
		require.NoError(t, teststore.Put(t.Context(), store, "a/b/c", []byte("c")))
		teststore.RequireObject(t, openDir(t, files.CutPower(rand.New(rand.NewPCG(1, 1)), 0), "/store"), "a/b/c", []byte("c"))
	}
}

func TestAPowerCutLeavesEachObjectWholeOrAbsent(t *testing.T) {
	files, random, data := newMemory(t), rand.New(rand.NewPCG(1, 2)), teststore.Data(teststore.Large)
	// Another broker has made these directories, and has not synced them.
	require.NoError(t, errors.Join(files.Mkdir("/store/a"), files.Mkdir("/store/a/shared")))
	store, stored := openDir(t, files, "/store"), map[string]bool{}
	keys := []string{"a/shared/1", "a/b/1", "a/b/2", "owner"}
	cut := func() {
		for _, survival := range []float64{0, 0.5, 0.5, 1} {
			after := openDir(t, files.CutPower(random, survival), "/store")
			for _, key := range keys {
				got, err := after.Get(t.Context(), key, teststore.Large)
				if want, known := stored[key]; known && want || !known && err == nil {
					assert.True(t, bytes.Equal(data, got), "%s: %v", key, err)
				} else {
					assert.ErrorIs(t, err, objectstore.ErrNotFound, key)
				}
			}
			entries, err := after.List(t.Context(), "a/b")
			assert.NoError(t, err)
			for _, entry := range entries {
				assert.Regexp(t, `^[12](\.[.\w]+)?$`, entry.Name)
			}
		}
	}
	files.SetHook(func(memfs.Op, string) error { cut(); return nil })
	for _, key := range keys {
		if key == "owner" {
			require.NoError(t, store.Create(t.Context(), key, data))
		} else {
			require.NoError(t, teststore.Put(t.Context(), store, key, data))
		}
		stored[key] = true
		cut()
	}
	for _, key := range keys {
		delete(stored, key)
		require.NoError(t, store.Delete(t.Context(), []string{key}))
		stored[key] = false
		cut()
	}
}

func TestAFailingDiskFailsThePut(t *testing.T) {
	for _, failing := range []memfs.Op{memfs.Mkdir, memfs.Open, memfs.Write, memfs.Sync, memfs.Rename, memfs.SyncDir} {
		files := newMemory(t)
		files.SetHook(func(op memfs.Op, _ string) error {
			if op == failing {
				return syscall.EIO
			}
			return nil
		})
		store := openDir(t, files, "/store")
		require.ErrorIs(t, teststore.Put(t.Context(), store, "a/b", []byte("b")), syscall.EIO, failing)
		if failing != memfs.SyncDir {
			require.Empty(t, teststore.Names(t, store, ""), failing)
		}
		require.Zero(t, files.OpenFiles())
	}
}

func TestCallsGiveUpOnADiskThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files, recovered := newMemory(t), make(chan struct{})
		store := openDir(t, files, "/store")
		require.NoError(t, teststore.Put(t.Context(), store, "object", []byte("stored")))
		files.SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.Read || op == memfs.Sync {
				<-recovered
			}
			return nil
		})
		dst := make([]byte, 6)
		require.ErrorContains(t, store.ReadAt(t.Context(), "object", dst, 0), "no progress for 30s")
		require.ErrorContains(t, teststore.Put(t.Context(), store, "late", dst), "no progress for 30s")
		store.Close()

		close(recovered)
		synctest.Wait()
		require.Equal(t, make([]byte, 6), dst, "the read has written to memory that it had given back")
		require.Equal(t, []string{"object"}, teststore.Names(t, store, ""))
	})
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(dst []byte) (int, error) {
	time.Sleep(time.Minute)
	return r.Reader.Read(dst)
}

func TestNeitherASlowBodyNorASlowDiskIsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := newMemory(t)
		files.SetHook(func(memfs.Op, string) error { time.Sleep(5 * time.Second); return nil })
		store, text := openDir(t, files, "/store"), strings.Repeat("x", 4<<20)
		require.NoError(t, store.Put(t.Context(), "a/b/object", int64(len(text)), slowReader{strings.NewReader(text)}))
		teststore.RequireObject(t, store, "a/b/object", []byte(text))
	})
}
