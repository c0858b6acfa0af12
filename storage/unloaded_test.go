package storage

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// openWithUnreadable kills a broker that has two logs, and starts it while the first one's files that end
// in suffix cannot be opened.
func openWithUnreadable(t *testing.T, suffix string, cause error) (*LogManager, *memfs.FS) {
	f := newFixture(t, plain(0))
	f.fill(3)
	_, err := f.manager.Create(ID{TopicID: [16]byte{2}, Topic: "other"}, f.config)
	require.NoError(t, err)
	files := f.memory().Kill()
	files.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Open && filepath.Dir(path) == f.Dir() && strings.HasSuffix(path, suffix) {
			return cause
		}
		return nil
	})
	manager := openStartedOn(t, files)
	require.Len(t, manager.Logs(), 1)
	return manager, files
}

func TestALogThatCannotBeLoadedIsLoadedLaterAndNeverReplaced(t *testing.T) {
	t.Parallel()
	for suffix, identified := range map[string]bool{".log": true, "": false} {
		manager, files := openWithUnreadable(t, suffix, syscall.EACCES)
		require.Equal(t, identified, len(manager.UnloadedLogs()) == 1)
		for range 2 {
			_, err := manager.Create(testID, plain(0))
			require.ErrorIs(t, err, syscall.EACCES)
		}
		files.SetHook(nil)
		l, err := manager.Create(testID, plain(0))
		require.NoError(t, err)
		require.EqualValues(t, 3, l.LogEndOffset())
		require.Empty(t, manager.UnloadedLogs())
	}
}

func TestALogThatCannotBeLoadedCanBeDeleted(t *testing.T) {
	t.Parallel()
	manager, files := openWithUnreadable(t, ".log", syscall.ENOSPC)
	require.NoError(t, manager.Delete(manager.TakeUnloaded(testID)))
	files.SetHook(nil)
	sameName := testID
	sameName.TopicID[0]++
	_, err := manager.Create(sameName, plain(0))
	require.NoError(t, err)
	require.NoError(t, manager.Close(5))
	manager = openStartedOn(t, files)
	require.Len(t, manager.Logs(), 2)
	require.EqualValues(t, 5, manager.CleanShutdownEpoch())
}

// refuseOpen returns a hook that denies the permission to open the files whose paths have one of the prefixes.
func refuseOpen(prefixes ...string) func(memfs.Op, string) error {
	return func(op memfs.Op, path string) error {
		if op == memfs.Open && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
			return syscall.EACCES
		}
		return nil
	}
}

func TestNeitherOfTwoLogsOfAPartitionIsUsedUntilBothCanBeLoaded(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string][]string{
		"the new one":            {"/b/orders-3/" + stateFile},
		"the new one's topic ID": {"/b/orders-3/"},
		"the old one":            {"/data/orders-3/" + stateFile},
		"both":                   {"/b/orders-3/" + stateFile, "/data/orders-3/" + stateFile},
	} {
		f := newFixture(t, plain(0))
		f.fill(1)
		f.stop()
		meanwhile := newFixture(t, plain(0), func(o *Options) { o.FS, o.Dirs = f.memory(), []string{"/b"} })
		meanwhile.fill(3)
		meanwhile.stop()

		f.memory().SetHook(refuseOpen(refused...))
		f.options.Dirs = []string{"/data", "/b"}
		_, err := Open(f.options)
		require.ErrorContains(t, err, "cannot be compared", name)
		f.options.Identities = map[string]DirIdentity{"/data": {Returned: true}}
		_, err = Open(f.options)
		var failure *DirError
		require.ErrorAs(t, err, &failure, name)
		require.Equal(t, "/data", failure.Path, name)

		f.memory().SetHook(nil)
		f.openOn(f.memory())
		require.EqualValues(t, 3, f.LogEndOffset(), name)
		f.stop()
	}
}

func TestAStopIsNotCleanWhileALogAwaitsItsRecovery(t *testing.T) {
	t.Parallel()
	manager, files := openWithUnreadable(t, ".log", syscall.ENOSPC)
	require.NoError(t, manager.Close(5))
	files.SetHook(nil)
	manager = openStartedOn(t, files)
	require.Len(t, manager.Logs(), 2)
	require.Zero(t, manager.CleanShutdownEpoch())
}
