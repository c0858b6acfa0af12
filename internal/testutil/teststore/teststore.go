// Package teststore has the tests that every objectstore.Store must pass.
package teststore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/objectstore"
)

// Large is the size of an object that is streamed, and takes several blocks or chunks.
const Large = 600_001

// Data returns bytes that depend only on their number.
func Data(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data) // It never fails.
	return data
}

// Put stores data, which the store can read only once.
func Put(ctx context.Context, store objectstore.Store, key string, data []byte) error {
	return store.Put(ctx, key, int64(len(data)), struct{ io.Reader }{bytes.NewReader(data)})
}

// Names lists a directory. The name of a directory in it ends with a slash.
func Names(t *testing.T, store objectstore.Store, dir string) (names []string) {
	t.Helper()
	entries, err := store.List(t.Context(), dir)
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.IsDir {
			entry.Name += "/"
		}
		names = append(names, entry.Name)
	}
	return names
}

// keysIn returns the keys of all objects in and below a directory, which is empty or ends with a slash.
func keysIn(t *testing.T, store objectstore.Store, dir string) (keys []string) {
	for _, name := range Names(t, store, strings.TrimSuffix(dir, "/")) {
		if strings.HasSuffix(name, "/") {
			keys = append(keys, keysIn(t, store, dir+name)...)
		} else {
			keys = append(keys, dir+name)
		}
	}
	return keys
}

// RequireObject fails the test unless the store has exactly these bytes under key.
func RequireObject(t *testing.T, store objectstore.Store, key string, want []byte) {
	t.Helper()
	got, err := store.Get(t.Context(), key, int64(len(want)))
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, got), "%s has other bytes: %d for %d", key, len(got), len(want))
}

// Run checks the contract. open returns an empty store.
func Run(t *testing.T, open func(*testing.T) objectstore.Store) {
	for _, c := range []struct {
		name string
		run  func(*testing.T, objectstore.Store)
	}{
		{"whole objects", wholeObjects}, {"ranges", ranges}, {"failed bodies", failedBodies}, {"create", create}, {"list and delete", listAndDelete},
		{"many objects", manyObjects}, {"puts beside deletions", putsBesideDeletions}, {"bad keys", badKeys}, {"ended context", endedContext},
	} {
		t.Run(c.name, func(t *testing.T) {
			store := open(t)
			defer store.Close()
			c.run(t, store)
		})
	}
}

func wholeObjects(t *testing.T, store objectstore.Store) {
	for _, size := range []int{0, 1, 128 << 10, 128<<10 + 1, 256 << 10, Large, 9 << 20} {
		require.NoError(t, Put(t.Context(), store, "a/b/object", Data(size)))
		RequireObject(t, store, "a/b/object", Data(size))
		if size > 0 {
			_, err := store.Get(t.Context(), "a/b/object", int64(size-1))
			require.ErrorIs(t, err, objectstore.ErrWrongSize)
		}
	}
	require.Equal(t, []string{"object"}, Names(t, store, "a/b"))
	for _, key := range []string{"missing", "a/missing", "missing/object"} {
		_, err := store.Get(t.Context(), key, 10)
		require.ErrorIs(t, err, objectstore.ErrNotFound)
		require.ErrorIs(t, store.ReadAt(t.Context(), key, make([]byte, 1), 0), objectstore.ErrNotFound)
	}
}

func ranges(t *testing.T, store objectstore.Store) {
	data := Data(Large)
	require.NoError(t, Put(t.Context(), store, "object", data))
	for _, r := range [][2]int{{0, 1}, {0, Large}, {1, Large}, {Large - 1, Large}, {70_000, 400_000}, {5, 5}} {
		dst := make([]byte, r[1]-r[0])
		require.NoError(t, store.ReadAt(t.Context(), "object", dst, int64(r[0])), r)
		require.True(t, bytes.Equal(data[r[0]:r[1]], dst), r)
	}
	for _, r := range [][2]int{{0, Large + 1}, {Large - 1, Large + 1}, {Large, Large + 1}, {2 * Large, 2*Large + 9}} {
		require.ErrorIs(t, store.ReadAt(t.Context(), "object", make([]byte, r[1]-r[0]), int64(r[0])), objectstore.ErrWrongSize, r)
	}
}

func failedBodies(t *testing.T, store objectstore.Store) {
	broken := fmt.Errorf("the file has become shorter: %w", io.EOF) // This is no proper end of the body.
	for _, size := range []int{100, Large} {
		data := Data(size)
		for _, good := range []int{0, size / 2, size - 1, size} {
			// This reader returns its error together with its last bytes.
			body := iotest.DataErrReader(io.MultiReader(bytes.NewReader(data[:good]), iotest.ErrReader(broken)))
			require.ErrorIs(t, store.Put(t.Context(), "failed", int64(size), body), broken)
		}
		require.ErrorIs(t, store.Put(t.Context(), "failed", int64(size+1), bytes.NewReader(data)), io.ErrUnexpectedEOF)
		require.NoError(t, store.Put(t.Context(), "cut", int64(size-1), bytes.NewReader(data)))
		RequireObject(t, store, "cut", data[:size-1])
	}
	require.Equal(t, []string{"cut"}, Names(t, store, ""))
}

func create(t *testing.T, store objectstore.Store) {
	for _, key := range []string{"owner", "a/b/owner"} {
		var callers sync.WaitGroup
		errs, winners := make([]error, 3), 0
		for i := range errs {
			callers.Go(func() { errs[i] = store.Create(t.Context(), key, Data(i+1)) })
		}
		callers.Wait()
		require.ErrorIs(t, store.Create(t.Context(), key, nil), objectstore.ErrExists)
		for i, err := range errs {
			if !errors.Is(err, objectstore.ErrExists) {
				require.NoError(t, err)
				RequireObject(t, store, key, Data(i+1))
				winners++
			}
		}
		require.Equal(t, 1, winners)
	}
	require.Equal(t, []string{"a/", "owner"}, Names(t, store, ""))
}

func listAndDelete(t *testing.T, store objectstore.Store) {
	require.Empty(t, Names(t, store, ""))
	for _, key := range []string{"z", "a/2", "a/1/x", "a/10/y", "a-b", "ab/c d+é"} {
		require.NoError(t, Put(t.Context(), store, key, []byte(key)))
	}
	require.Equal(t, []string{"a/", "a-b", "ab/", "z"}, Names(t, store, ""))
	require.Equal(t, []string{"1/", "10/", "2"}, Names(t, store, "a"))
	require.Equal(t, []string{"c d+é"}, Names(t, store, "ab"))
	require.Empty(t, Names(t, store, "missing/too"))
	require.Empty(t, Names(t, store, "z"))

	require.NoError(t, store.Delete(t.Context(), nil))
	require.NoError(t, store.Delete(t.Context(), []string{"a/1/x", "missing", "missing/too", "ab/c d+é", "a"}))
	require.Equal(t, []string{"a/10/y", "a/2", "a-b", "z"}, keysIn(t, store, ""))
	require.NoError(t, store.Delete(t.Context(), []string{"z", "a/2", "a/10/y", "a-b"}))
	require.Empty(t, keysIn(t, store, ""))
}

// manyObjects needs more than one request to S3 for the listing and for the deletion.
func manyObjects(t *testing.T, store objectstore.Store) {
	const writers, each = 7, 143
	var names, keys []string
	for i := range writers * each {
		names, keys = append(names, fmt.Sprintf("%04d", i)), append(keys, fmt.Sprintf("many/%04d", i))
	}
	var running sync.WaitGroup
	for w := range writers {
		running.Go(func() {
			for _, key := range keys[w*each:][:each] {
				assert.NoError(t, Put(t.Context(), store, key, []byte(key)))
			}
		})
	}
	running.Wait()
	require.Equal(t, names, Names(t, store, "many"))
	require.NoError(t, store.Delete(t.Context(), keys))
	require.Empty(t, Names(t, store, "many"))
}

// putsBesideDeletions keeps emptying a directory that others write to.
func putsBesideDeletions(t *testing.T, store objectstore.Store) {
	var running sync.WaitGroup
	for w := range 3 {
		running.Go(func() {
			key := fmt.Sprintf("a/b/%d", w)
			for range 30 {
				assert.NoError(t, Put(t.Context(), store, key, []byte(key)))
				data, err := store.Get(t.Context(), key, 10)
				assert.NoError(t, err)
				assert.Equal(t, key, string(data))
				assert.NoError(t, store.Delete(t.Context(), []string{key}))
			}
		})
	}
	running.Wait()
	require.Empty(t, Names(t, store, "a/b"))
}

func callsWith(ctx context.Context, store objectstore.Store, key string) []error {
	_, getErr := store.Get(ctx, key, 1)
	_, listErr := store.List(ctx, key)
	return []error{
		getErr, listErr, store.Put(ctx, key, 1, strings.NewReader("x")), Put(ctx, store, key, Data(Large)), store.Create(ctx, key, []byte("x")),
		store.ReadAt(ctx, key, make([]byte, 1), 0), store.Delete(ctx, []string{key}),
	}
}

// RequireAllFail makes every kind of call, and fails the test unless each has an error that is not ErrNotFound and has
// the text in it. It returns the messages.
func RequireAllFail(t *testing.T, store objectstore.Store, text string) (messages string) {
	t.Helper()
	for i, err := range callsWith(t.Context(), store, "a/b") {
		require.ErrorContains(t, err, text, "call %d", i)
		require.NotErrorIs(t, err, objectstore.ErrNotFound)
		messages += err.Error() + "\n"
	}
	return messages
}

func badKeys(t *testing.T, store objectstore.Store) {
	for _, key := range []string{"../x", "/x", "a/../../x", "a//b", "a/", "."} {
		for _, err := range callsWith(t.Context(), store, key) {
			require.ErrorContains(t, err, "no valid key")
		}
	}
}

func endedContext(t *testing.T, store objectstore.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for i, err := range callsWith(ctx, store, "object") {
		require.ErrorIs(t, err, context.Canceled, "call %d", i)
	}
	require.Empty(t, Names(t, store, ""))
}
