package raftfsm

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
)

// killedAfterRename returns a function that gives the disk as a kill would leave it between the rename of
// a file in dir and the sync of dir.
func killedAfterRename(disk *memfs.FS, dir string) func() *memfs.FS {
	var killed *memfs.FS
	renamed := false
	disk.SetHook(func(op memfs.Op, path string) error {
		renamed = renamed || op == memfs.Rename && filepath.Dir(path) == dir
		if renamed && op == memfs.SyncDir && killed == nil {
			killed = disk.Kill()
		}
		return nil
	})
	return func() *memfs.FS { return killed }
}

func (n *idleNode) cutPower() *idleNode {
	return n.restartOn(n.disk.CutPower(rand.New(rand.NewPCG(1, 1)), 0))
}

func TestAVoteSurvivesAPowerCutAfterAKillWhileTheStoreWasCreated(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, voter, first, second *idleNode) {
		disk := newDisk()
		killed := killedAfterRename(disk, "/metadata")
		voter = voter.restartOn(disk).restartOn(killed())
		require.True(t, first.requestVote(voter, 5, 1))
		restarted := voter.cutPower()
		require.Equal(t, voter.self, restarted.self)
		require.False(t, second.requestVote(restarted, 5, 1))
	})
}

func TestASnapshotSurvivesAPowerCutAfterAKillWhileItWasInstalled(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, follower, first, _ *idleNode) {
		leader := first.leading(follower, 1, 1, 1, 1, 1)
		leader.mustAppend(0, 2, 1)
		killed := killedAfterRename(follower.disk, "/metadata/snapshots")
		leader.mustInstall(4)
		require.EqualValues(t, 4, follower.restartOn(killed()).cutPower().Image().Version())
	})
}
