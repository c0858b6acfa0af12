package raftfsm

import (
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// failSyncs makes each sync of the database fail until the function that it returns is called.
func failSyncs(disk *memfs.FS) (repair func()) {
	disk.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Sync && strings.HasSuffix(path, storeFile) {
			return syscall.EIO
		}
		return nil
	})
	return func() { disk.SetHook(nil) }
}

func (n *idleNode) requireFailure(cause error) {
	n.t.Helper()
	failure := n.failure.Load()
	require.NotNil(n.t, failure)
	require.ErrorIs(n.t, *failure, cause)
	require.ErrorContains(n.t, *failure, "cannot use the metadata store in /metadata")
}

// spoil makes an entry fail its checksum.
func (n *idleNode) spoil(index uint64) {
	require.NoError(n.t, n.store.db.DB.StoreLog(&raft.Log{Index: index, Term: 1, Data: []byte("spoilt")}))
}

func TestANodeThatCannotStoreItsTermFallsSilent(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, follower, first, second *idleNode) {
		first.leading(follower, 1, 1).mustAppend(0, 2, 1)
		repair := failSyncs(follower.disk)
		leader := second.leading(follower, 1, 1, 2)
		_, err := leader.append(2, 2, 1)
		require.Error(t, err, "it has answered in a term that it will forget")
		follower.requireFailure(syscall.EIO)

		repair()
		_, err = leader.append(2, 3, 1)
		require.Error(t, err)
		last, err := follower.store.LastIndex()
		require.NoError(t, err)
		require.EqualValues(t, 2, last, "it has written after a failed sync")

		leader.follower = follower.restartOn(follower.disk)
		require.NoError(t, retryStaleConnections(func() error {
			_, err := leader.append(2, 3, 3)
			return err
		}))
		leader.requireFollowed()
	})
}

func TestAnEntryThatIsCorruptWhenItCommitsStopsTheNode(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, follower, first, _ *idleNode) {
		leader := first.leading(follower, 1, 1, 1, 1)
		leader.mustAppend(0, 3, 1)
		follower.spoil(2)
		_, err := leader.append(3, 4, 4)
		require.Error(t, err)
		follower.requireFailure(frame.ErrCorrupt)
		require.EqualValues(t, 1, follower.Image().Version())
		require.ErrorContains(t, follower.raft.Snapshot().Error(), frame.ErrCorrupt.Error(), "the snapshot would lack an entry")
	})
}

func TestAStoreThatFailsWhileRaftStartsIsAnError(t *testing.T) {
	for cause, harm := range map[error]func(*idleNode){
		syscall.EIO:      func(n *idleNode) { failSyncs(n.disk) },
		frame.ErrCorrupt: func(n *idleNode) { n.spoil(2) },
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			withIdleNodes(t, func(t *testing.T, n, leader, _ *idleNode) {
				leader.leading(n, 1, 1, 1).mustAppend(0, 3, 1)
				n.stop()
				var err error
				n.store, err = OpenStore(StoreOptions{Dir: "/metadata", Env: env.Env{FS: n.disk, Rand: env.OS().Rand}, Backend: MemoryBackend()})
				require.NoError(t, err)
				harm(n)
				_, err = Start(Options{Store: n.store, Network: newPipeNetwork(new(sync.Map)), Logger: zap.NewNop(), OnFailure: func(error) {}})
				require.ErrorIs(t, err, cause)
				require.ErrorContains(t, err, "/metadata")
				require.NoError(t, n.store.Close())
				synctest.Wait()
			})
		})
	}
}
