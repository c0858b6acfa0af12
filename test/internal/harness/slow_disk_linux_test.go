package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestASlowDiskHoldsSyncsAndLosesThemInAPowerCut(t *testing.T) {
	t.Parallel()
	c := Prepare(t, Options{Brokers: 1})
	d := MountDisk(t, c, c.Broker(1).DataDir, DiskOptions{Slowable: true})
	// write returns once the data is in the page cache. The channel gets the outcome of its sync.
	write := func(name string) <-chan error {
		file, err := os.Create(filepath.Join(d.Dir, name))
		require.NoError(t, err)
		_, err = file.WriteString(name)
		require.NoError(t, err)
		synced := make(chan error, 1)
		go func() {
			err := file.Sync()
			_ = file.Close() // the sync has told the outcome
			synced <- err
		}()
		return synced
	}
	require.NoError(t, <-write("fast"))
	require.NoError(t, d.Slow(10*time.Millisecond))
	require.NoError(t, <-write("slow"))

	require.NoError(t, d.Slow(time.Hour))
	synced := write("held")
	time.Sleep(silence)
	require.Empty(t, synced)
	require.NoError(t, d.Thaw())
	require.NoError(t, <-synced)

	require.NoError(t, d.Slow(time.Hour))
	synced = write("lost")
	require.NoError(t, c.CutPower())
	require.Error(t, <-synced)
	for _, name := range []string{"fast", "slow", "held"} {
		data, err := os.ReadFile(filepath.Join(d.Dir, name))
		require.NoError(t, err)
		require.Equal(t, name, string(data))
	}
	require.NoError(t, <-write("afterwards"))
}

func TestASlowableDiskGivesBackTheMemoryOfDeletedFiles(t *testing.T) {
	t.Parallel()
	c := Prepare(t, Options{Brokers: 1})
	d := MountDisk(t, c, c.Broker(1).DataDir, DiskOptions{Slowable: true, MountOptions: []string{"discard"}})
	memory := func() int64 {
		var stat unix.Stat_t
		require.NoError(t, errors.Join(d.Sync(), d.backing.Sync(), unix.Fstat(int(d.backing.image.file.Fd()), &stat)))
		return stat.Blocks * 512
	}
	const size = 16 << 20
	path, before := filepath.Join(d.Dir, "file"), memory()
	require.NoError(t, os.WriteFile(path, make([]byte, size), 0o600))
	require.Greater(t, memory(), before+size/2)
	require.NoError(t, os.Remove(path))
	require.Eventually(t, func() bool { return memory() < before+size/2 }, time.Minute, 50*time.Millisecond)
}
