package storage

import (
	"path/filepath"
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

func TestAStopIsNotCleanWhileALogAwaitsItsRecovery(t *testing.T) {
	t.Parallel()
	manager, files := openWithUnreadable(t, ".log", syscall.ENOSPC)
	require.NoError(t, manager.Close(5))
	files.SetHook(nil)
	manager = openStartedOn(t, files)
	require.Len(t, manager.Logs(), 2)
	require.Zero(t, manager.CleanShutdownEpoch())
}
