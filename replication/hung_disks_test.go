package replication

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// withWatchedDisks is withTimers for a broker that notices when one of its disks hangs.
func withWatchedDisks(t *testing.T, logDirs []string, test func(t *testing.T, b *loneBroker)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(t, newLoneBroker(t, 1, logDirs, nil, func(options *storage.Options) {
			options.Disks = diskwatch.New(options.FS, logDirs, zap.NewNop())
			options.FS = options.Disks.FS()
			go options.Disks.Run(t.Context())
		}))
	})
}

// awaitHung returns as soon as a directory's disk counts as hung.
func (b *loneBroker) awaitHung(dir string) {
	<-b.manager.options.Logs.Disks().Disk(dir).WhenHung()
	synctest.Wait()
}

func TestACorruptReplicaIsReportedWhileAnotherDiskHangs(t *testing.T) {
	for name, foundHung := range map[string]bool{"before the report": true, "during the report": false} {
		t.Run(name, func(t *testing.T) {
			withWatchedDisks(t, []string{"/a", "/b"}, func(t *testing.T, b *loneBroker) {
				keys := b.createTopic("t", 2, nil, 1, 2)
				stuck, sound := b.manager.Partition(keys[0]), b.manager.Partition(keys[1])
				dir := stuck.log.LogDir().Path()
				_, resume := b.stall(memfs.Sync, dir)
				stuck.submit(func(done func()) {
					stuck.runOn(stuck.workers.slow, func() error { return storage.FlushAll([]*storage.Log{stuck.log}) }, done)
				}, func() {})
				synctest.Wait()
				if foundHung {
					b.awaitHung(dir)
				}
				b.manager.lostReplicaReports.add(stuck, sound)
				b.awaitHung(dir)
				time.Sleep(2 * batchRetryDelay)
				require.EqualValues(t, 1, b.lost.Load())
				require.NotNil(t, b.leader(keys[1]), "it is no longer suspended")

				resume()
				time.Sleep(time.Second)
				require.EqualValues(t, 2, b.lost.Load())
				require.NotNil(t, b.leader(keys[0]))
			})
		})
	}
}

func TestALogIsRetriedWhileTheAttemptForAnotherHangs(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.refuseLogs("-", syscall.ENOSPC)
		stuck, other := b.createTopic("stuck", 1, nil, 1)[0], b.createTopic("other", 1, nil, 1)[0]
		var hasRoom atomic.Bool
		hanging, resume := context.WithCancel(t.Context())
		defer resume()
		b.disk.SetHook(func(op memfs.Op, path string) error {
			if op == memfs.Mkdir && strings.Contains(path, "stuck-") {
				<-hanging.Done()
				return syscall.ENOSPC
			} else if op == memfs.Mkdir && !hasRoom.Load() {
				return syscall.ENOSPC
			}
			return nil
		})
		time.Sleep(10 * retryInterval)
		hasRoom.Store(true)
		time.Sleep(2 * retryInterval)
		require.NotNil(t, b.leader(other))

		resume()
		b.disk.SetHook(nil)
		time.Sleep(2 * retryInterval)
		require.NotNil(t, b.leader(stuck))
	})
}

// A saturated disk may take seconds over one sync, and so count as hung for a moment.
func TestABriefHangLosesNoWriteWithLeaderAck(t *testing.T) {
	withWatchedDisks(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		keys := b.createTopic("t", 2, nil, 1, 2)
		written, idle := keys[0], keys[1]
		_, err := b.leader(written).Append(record("k", "v"), AckLeader)
		require.NoError(t, err)
		b.stall(memfs.Sync, oneLogDir[0])
		b.awaitHung(oneLogDir[0])
		prepare := func(key metadata.TopicIDPartition) []metadata.PreparedTransfer {
			return b.manager.PrepareLeadershipTransfers(t.Context(), 0, []metadata.LeadershipTransfer{{Key: key, Successors: []int32{2}}})
		}
		require.Equal(t, []int32{2}, prepare(written)[0].Behind)

		// An append that waits for the disk holds the lock.
		unlock := sync.OnceFunc(func() {
			b.manager.Partition(written).mu.Unlock()
			b.manager.Partition(idle).mu.Unlock()
		})
		b.manager.Partition(written).mu.Lock()
		b.manager.Partition(idle).mu.Lock()
		defer unlock()
		require.Empty(t, prepare(written))
		require.Equal(t, []metadata.PreparedTransfer{{Key: idle}}, prepare(idle))

		time.Sleep(transferHungLimit)
		require.Equal(t, []metadata.PreparedTransfer{{Key: written}}, prepare(written))

		// A successor outside the ISR may lack far more, so it must wait far longer.
		alone := *b.Image().Partition(idle)
		alone.ISR, alone.ELR = []int32{1}, []int32{2}
		image, _ := b.Image().Apply(b.Image().Version()+1, []metadata.Record{{Partition: &alone}})
		b.image.Store(image)
		require.Empty(t, prepare(idle))
		time.Sleep(transferToELRHungLimit)
		require.Equal(t, []metadata.PreparedTransfer{{Key: idle}}, prepare(idle))
	})
}
