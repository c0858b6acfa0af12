package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// shortBrokerSessions shortens the waits that depend on the broker session timeout, while still tolerating a
// busy machine.
var shortBrokerSessions = map[string]string{"broker.session.timeout.ms": "1000", "broker.heartbeat.interval.ms": "100"}

// relocate gives a stopped broker Kafka and cluster ports that nobody has had.
func relocate(t *testing.T, b *harness.Broker) {
	ports, err := testport.Reserve()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(b.Kill(), ports.Release())) })
	b.Addr, b.ClusterAddr = ports.Addr(0), ports.Addr(1)
}

// awaitRemovals waits until the controllers have removed that many nodes from the Raft configuration.
func awaitRemovals(t *testing.T, c *harness.Cluster, want int) {
	t.Helper()
	eventually.NoError(t, func(context.Context) error {
		count := 0
		for _, b := range c.Brokers() {
			for line := range strings.Lines(b.Log()) {
				if strings.Contains(line, "changed the members") && strings.Contains(line, "remove") {
					count++
				}
			}
		}
		if count < want {
			return fmt.Errorf("%d of %d old nodes have left Raft", count, want)
		}
		return nil
	})
}

func TestReplacedMachinesRejoinUnderTheirBrokerIDs(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 4})
	events := createOnAll(t, c, "events", 4)
	events.write(0, 200)
	voters, others := awaitVoters(t, c)
	for i, b := range []*harness.Broker{others[0], voters[0]} {
		require.NoError(t, b.Kill())
		require.NoError(t, b.Wipe())
		relocate(t, b)
		require.NoError(t, b.Start(t.Context()))
		events.reconnect().awaitIdenticalReplicas()
		awaitRemovals(t, c, i+1)
	}
	voters, _ = awaitVoters(t, c)
	require.NoError(t, voters[0].Kill())
	events.write(200, 210)
	events.requireHolds(210)
}

func TestANewNodeExitsWhileItsBrokerIDIsInUse(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1})
	events := createTopic(t, c, "events", 1)
	events.write(0, 10)
	newcomer, err := c.Add()
	require.NoError(t, err)
	newcomer.ID, newcomer.Settings = 1, shortBrokerSessions
	requireFailure(t, newcomer, "broker ID 1 belongs to a running broker")
	awaitRemovals(t, c, 1)
	events.write(10, 20)
	events.requireHolds(20)
}

func TestAClusterOutlivesASecondVoterOnceTheFirstIsReplaced(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 4, Settings: shortBrokerSessions})
	events := createOnAll(t, c, "events", 4)
	events.write(0, 10)
	voters, spares := awaitVoters(t, c)
	require.NoError(t, voters[0].Kill())
	successors, _ := awaitVoters(t, c)
	require.Contains(t, successors, spares[0])
	// A change is known to the other voters once a later one is committed.
	commandLine{t, c}.run("topic", "create", "before")

	require.NoError(t, voters[1].Kill())
	commandLine{t, c}.run("topic", "create", "after")
	events.write(10, 20)
	events.requireHolds(20)
}

func TestAClusterRestartsWithEveryAddressChanged(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 3)
	events.write(0, 100)
	brokers := c.Brokers()

	require.NoError(t, c.Stop())
	for _, b := range brokers {
		relocate(t, b)
	}
	require.NoError(t, c.Start(t.Context()))
	events.reconnect().write(100, 200)

	// Now each saved address answers, but for another broker.
	require.NoError(t, c.Kill())
	for _, b := range brokers[1:] {
		first := brokers[0]
		first.Addr, first.ClusterAddr, b.Addr, b.ClusterAddr = b.Addr, b.ClusterAddr, first.Addr, first.ClusterAddr
	}
	require.NoError(t, c.Start(t.Context()))
	events.reconnect().write(200, 300)
	events.requireHolds(300)
	events.awaitIdenticalReplicas()
	requireOneCluster(t, c)
}

func TestBrokersThatLoseTheirMetadataStoresHealAndKeepTheirData(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 3)
	events.write(0, 100)
	// These records cannot come back from another broker.
	solo := createAt(t, c, "solo", c.Broker(1))
	solo.write(0, 50)

	flip := func(dir string) error {
		path := filepath.Join(dir, "raft.db")
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, bytes.ReplaceAll(data, []byte("Suffrage\x01"), []byte("Suffrage\x00")), 0o600)
	}
	removeFile := func(dir string) error { return os.Remove(filepath.Join(dir, "raft.db")) }
	for i, lose := range []func(string) error{flip, removeFile, os.RemoveAll} {
		b := c.Brokers()[i]
		require.NoError(t, b.Kill())
		require.NoError(t, lose(filepath.Join(b.DataDir, "__cluster_metadata")))
		require.NoError(t, b.Start(t.Context()))
		require.Contains(t, b.Log(), "rejoining the cluster as a new node")
		awaitRemovals(t, c, i+1)
	}
	events.write(100, 110)
	events.requireHolds(110)
	events.awaitIdenticalReplicas()
	solo.requireHolds(50)
}
