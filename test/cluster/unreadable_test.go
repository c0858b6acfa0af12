package cluster_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// The leader has written the batches itself, and so sends them without reading them first.
func TestALeaderWhoseFileFailsUnderSendfileIsRepaired(t *testing.T) {
	t.Parallel()
	events := storedTopic(t, map[string]string{"cluster.scrub.bytes.per.second": "0"})
	leader := events.leader()
	segments, err := filepath.Glob(filepath.Join(leader.PartitionDir(events.name, 0), "*.log"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(segments[len(segments)-1], 200_000))
	events.requireRepaired()
	require.Contains(t, leader.Log(), "could not read a log")
	require.Contains(t, leader.Log(), "restored corrupt batches from another replica")
}
