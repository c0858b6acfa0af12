package membership

import (
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestALoneNodeFoundsAClusterAndKeepsItsIdentity(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "127.0.0.1:0", nil).start()
	require.NoError(t, m.outcome(m.serving))
	awaitReady(m)
	require.EqualValues(t, 1, m.createTopic("orders", 2).ReplicationFactor)
	cluster, node, epoch := m.Image().Cluster(), m.local.ID, m.Lifecycle.Registered().Epoch
	require.Len(t, cluster.ID, 22)
	require.Equal(t, version.MaxLevel, cluster.Level)
	require.EqualValues(t, 1, m.ControllerID())

	m.Lifecycle.ControlledShutdown(deadline(t))
	m.kill()
	startAll(m)
	require.Equal(t, cluster, m.Image().Cluster())
	require.Equal(t, node, m.local.ID)
	require.EqualValues(t, 1, m.brokerID())
	require.Greater(t, m.Lifecycle.Registered().Epoch, epoch)
	require.NotNil(t, m.Image().TopicNamed("orders"))

	m.kill()
	m.settings["broker.id"] = "7"
	require.ErrorContains(t, m.tryStart(), "belongs to broker 1, but broker.id is 7")
}

func TestThreeNodesFormAClusterInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			machines := newMachines(t, 3)
			startAll(machines[order[0]], machines[order[1]], machines[order[2]])
			topic := machines[2].createTopic("orders", 3)
			require.EqualValues(t, 3, topic.ReplicationFactor)
			for _, m := range machines {
				require.Len(t, m.log.Voters(), 3)
				require.Equal(t, machines[0].Image().Cluster().ID, m.Image().Cluster().ID)
				eventually.True(t, "the topic arrives", func() bool { return m.Image().Topic(topic.ID) != nil })
			}
		})
	}
}

func TestFoundingWaitsForASilentSeedAndNamesIt(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(3)
		machines[0].start()
		machines[1].start()
		machines[0].awaitLog(machines[2].settings["cluster.listen"] + " does not answer")
		require.Empty(t, machines[0].port.Self().Cluster)
		require.Contains(t, machines[0].Lifecycle.Unready(), "not founded or joined")
		machines[2].start()
		awaitReady(machines...)
	})
}

func TestNodesJoinLaterThroughAnyMemberAndAreGivenIDs(t *testing.T) {
	t.Parallel()
	addresses := freeAddresses(t, 4)
	first := startAll(newMachine(t, addresses[0], nil))[0]
	second := startAll(newMachine(t, addresses[1], addresses[:1]))[0]
	require.Len(t, first.log.Voters(), 1, "two voters would be worse than one")

	third := startAll(newMachine(t, addresses[2], addresses[1:2]))[0]
	first.awaitVoters(first, second, third)
	fourth := startAll(newMachine(t, addresses[3], addresses[2:3]))[0]
	fourth.awaitVoters(first, second, third)
	require.Equal(t, []int32{1, 2, 3, 4}, []int32{first.brokerID(), second.brokerID(), third.brokerID(), fourth.brokerID()})

	// The second and the fourth know of each other only through gossip.
	eventually.True(t, "gossip brings the address", func() bool { return second.local.AddressBook.Address(fourth.local.ID) == addresses[3] })
	conn, err := second.Dial(deadline(t), fourth.local.ID, peer.ReplicationV2)
	require.NoError(t, err)
	said, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	require.Equal(t, "*net.TCPConn", string(said))
	require.Equal(t, "*net.TCPConn", fmt.Sprintf("%T", conn))
}

func TestNodesOfDifferentClustersNeverMix(t *testing.T) {
	t.Parallel()
	addresses := freeAddresses(t, 2)
	machines := startAll(newMachine(t, addresses[0], nil), newMachine(t, addresses[1], nil))
	ours, theirs := machines[0], machines[1]
	theirs.kill()
	theirs.settings["cluster.join"] = addresses[0]
	startAll(theirs)
	for _, m := range machines {
		m.awaitLog("belongs to cluster " + ours.Image().Cluster().ID)
		require.Len(t, m.log.Members(), 1)
		require.Len(t, slices.Collect(m.Image().Brokers()), 1)
		require.Equal(t, map[metadata.NodeID]string{m.local.ID: m.port.Self().Address}, m.local.AddressBook.Addresses())
	}
}
