package storage

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

func TestCleanersTakeTurnsUnlessADiskHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disks, limits := diskwatch.New(memfs.New(0), []string{"/a", "/b"}, zap.NewNop()), newCleanerLimits(&Options{})
		go disks.Run(t.Context())
		waitBehind := func(compact func()) (waited time.Duration) {
			go limits.inTurn(t.Context(), disks.Disk("/a"), compact)
			synctest.Wait()
			began := time.Now()
			limits.inTurn(t.Context(), disks.Disk("/b"), func() { waited = time.Since(began) })
			return waited
		}
		require.Equal(t, time.Minute, waitBehind(func() { time.Sleep(time.Minute) }))
		hang := func() error { <-t.Context().Done(); return nil }
		require.InDelta(t, 3, waitBehind(func() { _ = disks.Track("/a/log", hang) }).Seconds(), 0.2)
	})
}
