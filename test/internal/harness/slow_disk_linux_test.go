package harness

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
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
