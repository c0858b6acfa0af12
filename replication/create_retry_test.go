package replication

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
)

// refuseLogs fails the creation of the logs whose path contains part, and counts the attempts.
func (b *loneBroker) refuseLogs(part string, cause error) (attempts *atomic.Int32) {
	attempts = new(atomic.Int32)
	b.disk.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Mkdir && strings.Contains(path, part) {
			attempts.Add(1)
			return cause
		}
		return nil
	})
	return attempts
}

func TestALogThatCannotBeCreatedIsOfflineUntilItCanBe(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		attempts := b.refuseLogs("wide-", syscall.EDQUOT)
		wide, other := b.createTopic("wide", 3*retryBatch, nil, 1), b.createTopic("other", 1, nil, 1)
		require.True(t, b.isApplied())
		require.NotNil(t, b.leader(other[0]))
		_, err := b.manager.Leader(t.Context(), wide[0], -1)
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		require.ErrorContains(t, err, syscall.EDQUOT.Error())
		require.Positive(t, b.lost.Load(), "below level 3, nothing else lets another replica lead")

		time.Sleep(3*retryInterval + time.Millisecond) // The first round may have begun before all had failed.
		attempts.Store(0)
		time.Sleep(5 * retryInterval)
		require.EqualValues(t, 5*retryBatch, attempts.Load())

		b.elect(1, wide...)
		b.disk.SetHook(nil)
		time.Sleep(2 * retryInterval)
		for _, key := range wide {
			require.EqualValues(t, 1, b.leader(key).epoch)
			require.NoError(t, b.manager.OfflineError(key))
		}
	})
}

func TestLogsThatNeverSucceedDoNotKeepOthersWaiting(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.refuseLogs("-", syscall.ENOSPC)
		b.createTopic("long", 2*retryBatch, nil, 1)
		short := b.createTopic("short", 1, nil, 1)
		b.refuseLogs("long-", syscall.ENAMETOOLONG)
		time.Sleep(10 * retryInterval)
		require.NotNil(t, b.leader(short[0]))
	})
}

func TestADeletedTopicIsNotCreatedOnceThereIsRoom(t *testing.T) {
	withTimers(t, oneLogDir, func(t *testing.T, b *loneBroker) {
		b.refuseLogs("wide-", syscall.EMLINK)
		keys := b.createTopic("wide", 2, nil, 1)
		b.apply(metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: keys[0].Topic, Name: "wide", Pending: []int32{1}}})
		require.EqualValues(t, 1, b.confirmed.Load())
		b.disk.SetHook(nil)
		time.Sleep(3 * retryInterval)
		synctest.Wait()
		require.Empty(t, b.manager.options.Logs.Logs())
		require.NoError(t, b.manager.OfflineError(keys[0]))
	})
}
