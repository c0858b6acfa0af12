package storage

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs"
)

// takeAllRoom fills the disk with empty files and with space, as another program might.
func (f *fixture) takeAllRoom(name string) {
	files := f.memory()
	space, err := files.Space("/")
	require.NoError(f.t, err)
	require.NoError(f.t, vfs.WriteFile(files, "/"+name, make([]byte, space.Usable)))
	for i := range space.FreeInodes - 1 {
		require.NoError(f.t, vfs.WriteFile(files, fmt.Sprint("/", name, i), nil))
	}
}

func TestTheBallastMakesRoomOnAWhollyFullDiskAndAgainForAStart(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, plain(0), smallDisk(8<<20, 400), func(o *Options) { o.Ballast = true })
		f.start(t)
		f.fill(10)
		synctest.Wait()
		f.takeAllRoom("first")
		time.Sleep(2 * ballastInterval)
		require.NoError(t, f.checkpoint())

		f.takeAllRoom("second")
		f.openOn(f.memory().Kill())
		f.start(t)
		require.NoError(t, f.AssignEpochStartOffset(1, f.LogEndOffset()))
		require.NoError(t, f.checkpoint())
		require.NoError(t, f.manager.Delete(f.Log))
		require.Zero(t, f.failures.Load())

		for _, name := range f.names("/") {
			if name != "data" {
				f.remove("/" + name)
			}
		}
		time.Sleep(2 * ballastInterval)
		require.Equal(t, []string{ballastForRunning, ballastForStart}, f.names("/data/"+ballastDir))
	})
}
