package replication

import (
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
)

func TestANewLogCountsAsCreatedOnlyOnceItIsDurable(t *testing.T) {
	withLoneBroker(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		_, resume := b.stall(memfs.Sync, "/")
		keys := b.createTopic("synced", 1, map[string]string{"flush.messages": "1"}, 2, 1)
		require.NotNil(t, b.manager.Partition(keys[0]))
		require.False(t, b.isApplied())
		resume()
		require.True(t, b.isApplied())
	})
}

func TestAFailedDirectoryIsReleasedAndItsReplicasGetNoNewLogs(t *testing.T) {
	withLoneBroker(t, []string{"/a", "/b"}, func(t *testing.T, b *loneBroker) {
		healthy, failing := b.createTopic("healthy", 1, nil, 1), b.createTopic("failing", 1, nil, 1)
		dir := b.manager.Partition(failing[0]).log.LogDir()
		b.disk.SetHook(func(_ memfs.Op, path string) error {
			if strings.HasPrefix(path, dir.Path()) {
				return syscall.EIO
			}
			return nil
		})
		_, err := b.leader(failing[0]).Append(record("k", "v"), AckLeader)
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		b.manager.OnLogDirFailure(dir)
		synctest.Wait()

		b.elect(1, healthy[0], failing[0])
		require.True(t, b.isApplied())
		require.NotNil(t, b.leader(healthy[0]))
		_, err = b.manager.Leader(t.Context(), failing[0], -1)
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		require.ErrorContains(t, err, dir.Path()+" has failed")
		require.Len(t, b.manager.options.Logs.Logs(), 1)
		_, err = b.disk.Lock(dir.Path() + "/.lock")
		require.NoError(t, err)

		b.apply(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: failing[0].Topic, Name: "failing", Pending: []int32{1}}})
		require.True(t, b.isApplied())
		require.Zero(t, b.confirmed.Load(), "the files are still in the failed directory")
		require.NotNil(t, b.leader(b.createTopic("failing", 1, nil, 1)[0]))
	})
}
