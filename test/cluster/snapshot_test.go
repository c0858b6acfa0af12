package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// The metadata does not change after the snapshot, so nothing but its short logs gives the restored broker away.
func TestASnapshotThatIsRestoredAfterAnOutageLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events, restored := createTopic(t, c, "events", 3), c.Broker(3)
	events.write(0, 10)
	events.awaitIdenticalReplicas()
	require.NoError(t, restored.Pause())
	snapshot := copyOf(t, restored.DataDir)
	require.NoError(t, restored.Resume())
	events.write(10, 20)
	require.NoError(t, c.Kill())

	// Broker 2 stays away, so the snapshot may be the only eligible replica that is live.
	restored.DataDir = snapshot
	require.NoError(t, c.Broker(1).Launch())
	require.NoError(t, restored.Launch())
	require.NoError(t, c.Broker(1).WaitReady(t.Context()))
	events.reconnect().requireHolds(20)
}
