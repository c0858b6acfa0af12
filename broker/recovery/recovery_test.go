package recovery

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestARecoveryIsRefusedWhileABrokerOfAnotherOneRuns(t *testing.T) {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Cluster: &metadata.Cluster{ID: "k", Level: 1}}})
	data, err := raftfsm.Backup{Image: image}.MarshalBinary()
	require.NoError(t, err)
	dir := t.TempDir()
	backup := filepath.Join(t.TempDir(), "meta.backup")
	require.NoError(t, os.WriteFile(backup, data, 0o600))

	node := runningBroker(t, 1, metadata.ClusterEpoch{}.Next("first"), func() bool { return false })
	node.LogDirs, node.MetadataDir = []string{dir}, filepath.Join(dir, "__cluster_metadata")
	_, err = RecoverQuorum(t.Context(), Request{Env: env.OS(), RaftBackend: raftfsm.BoltBackend(), Node: node, BackupFile: backup, Execute: true})
	require.ErrorContains(t, err, "has been recovered already: "+node.Seeds[0]+" is of cluster epoch 1 (first)")
	require.NoDirExists(t, node.MetadataDir)
}
