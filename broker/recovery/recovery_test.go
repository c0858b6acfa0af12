package recovery

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/logdirs"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// restoreIn returns a request to restore a backup in dir, for a node with the given seeds.
func restoreIn(t *testing.T, dir string, node config.Node) Request {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k", Level: 1}}})
	data, err := raftfsm.Backup{Image: image}.MarshalBinary()
	require.NoError(t, err)
	backup := filepath.Join(t.TempDir(), "meta.backup")
	require.NoError(t, os.WriteFile(backup, data, 0o600))
	node.LogDirs, node.MetadataDir = []string{dir}, filepath.Join(dir, "__cluster_metadata")
	return Request{Env: env.OS(), RaftBackend: raftfsm.BoltBackend(), Node: node, BackupFile: backup, Execute: true}
}

func TestARecoveryWritesNothingWhereADiskHasJustBeenUnmounted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	unmount := sync.OnceFunc(func() { assert.NoError(t, errors.Join(os.Rename(dir, dir+".away"), os.Mkdir(dir, 0o700))) })
	request := restoreIn(t, dir, runningBroker(t, 1, metadata.ClusterEpoch{}, func() bool { unmount(); return false }))
	layout, err := logdirs.Find(logdirs.Options{Env: request.Env, RaftBackend: request.RaftBackend, Node: request.Node})
	require.NoError(t, err)
	require.NoError(t, layout.Save())

	_, err = RecoverQuorum(t.Context(), request)
	require.ErrorContains(t, err, "its disk may have been unmounted")
	require.NoDirExists(t, request.Node.MetadataDir)
}

func TestARecoveryIsRefusedWhileABrokerOfAnotherOneRuns(t *testing.T) {
	request := restoreIn(t, t.TempDir(), runningBroker(t, 1, metadata.ClusterEpoch{}.Next("first"), func() bool { return false }))
	node := request.Node
	_, err := RecoverQuorum(t.Context(), request)
	require.ErrorContains(t, err, "has been recovered already: "+node.Seeds[0]+" is of cluster epoch 1 (first)")
	require.NoDirExists(t, node.MetadataDir)
}
