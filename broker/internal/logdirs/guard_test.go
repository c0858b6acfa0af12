package logdirs

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

func TestNothingIsCreatedOnABareMountPoint(t *testing.T) {
	creations := map[string]func(vfs.FS) error{
		"a file":      func(files vfs.FS) error { return vfs.ReplaceFile(files, "/b/clean-stop", nil) },
		"a probe":     func(files vfs.FS) error { return vfs.With(files, "/b/.probe", vfs.Ensure, vfs.File.Sync) },
		"a log":       func(files vfs.FS) error { return files.Mkdir("/b/orders-0") },
		"a whole way": func(files vfs.FS) error { return vfs.EnsureDir(files, "/b/__ballast/start.tmp") },
	}
	for name, create := range creations {
		for _, duringTheCall := range []bool{false, true} {
			m := started(t)
			g := NewGuard(m, m.options("ab").Node, zap.NewNop())
			require.NoError(t, g.Mkdir("/b/earlier-0"))
			g.EndStart()
			if duringTheCall {
				m.SetHook(func(memfs.Op, string) error {
					m.SetHook(nil)
					m.unmount("/b")
					return nil
				})
			} else {
				m.unmount("/b")
			}
			require.ErrorIs(t, create(g), errVanished, name)
			m.requireEmpty("/b")
			require.Zero(t, m.OpenFiles())

			require.NoError(t, m.Remove("/b"))
			require.Error(t, create(g), name)
			_, err := m.Size("/b")
			require.Error(t, err, name)
			require.NoError(t, g.Mkdir("/a/orders-0"))
		}
	}
}

func TestNothingIsCreatedOnTheBareMountPointOfADirectoryThatHasNoIDYet(t *testing.T) {
	m := newMachine(t)
	g := NewGuard(m, m.options("ab").Node, zap.NewNop())
	g.OnFound(m.open("ab"))
	m.unmount("/b")
	require.ErrorIs(t, g.Mkdir("/b/orders-0"), errVanished)
	m.requireEmpty("/b")
	require.NoError(t, g.Mkdir("/a/orders-0"))
}

func TestADirectoryThatIsGivenUpStaysLockedWhileAWriteMayStillLand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t)
		g := NewGuard(m, m.options("ab").Node, zap.NewNop())
		lock, err := g.Lock("/b/.lock")
		require.NoError(t, err)
		resume := make(chan struct{})
		m.SetHook(func(op memfs.Op, _ string) error {
			if op == memfs.Write {
				<-resume
			}
			return nil
		})
		data := []byte("intended")
		require.ErrorIs(t, vfs.WriteFile(g, "/b/file", data), syscall.EIO)
		copy(data, "reused")
		g.EndStart()
		require.ErrorIs(t, g.Mkdir("/b/orders-0"), syscall.EIO)
		require.NoError(t, lock.Close())
		synctest.Wait()
		_, err = m.Lock("/b/.lock")
		require.ErrorIs(t, err, vfs.ErrLocked)

		close(resume)
		synctest.Wait()
		require.Equal(t, "intended", m.get("/b/file"))
		require.Zero(t, m.OpenFiles())
		_, err = m.Lock("/b/.lock")
		require.NoError(t, err)
	})
}

func TestAStartWaitsForABusyDiskAndForOneThatItNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t)
		g := NewGuard(m, m.options("ab").Node, zap.NewNop())
		g.OnFound(m.open("ab"))
		m.SetHook(func(op memfs.Op, _ string) error {
			time.Sleep(map[memfs.Op]time.Duration{memfs.Mkdir: 2 * time.Minute, memfs.SyncDir: 20 * time.Second}[op])
			return nil
		})
		require.NoError(t, g.Mkdir("/a/orders-0"))
		made := make(chan error)
		go func() { made <- g.Mkdir("/b/orders-0") }()
		for range 6 {
			require.NoError(t, g.SyncDir("/b"))
		}
		require.NoError(t, <-made)
	})
}
