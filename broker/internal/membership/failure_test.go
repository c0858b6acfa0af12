package membership

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/metadata"
)

// With sessions this long, only a refused connection can fence a broker within a test's patience.
const endlessSession = "broker.session.timeout.ms=3600000"

var briefSession = []string{"broker.session.timeout.ms=400", "broker.heartbeat.interval.ms=50"}

func TestAKilledBrokerIsFencedWithoutWaitingForItsSession(t *testing.T) {
	t.Parallel()
	leader, others := splitController(startAll(newMachines(t, 3, endlessSession)...))
	topic := leader.createTopic("orders", 6)
	victim := others[0].brokerID()
	others[0].kill()
	leader.awaitState(victim, metadata.Fenced)
	for partition := range leader.Image().PartitionsOf(topic.ID) {
		require.Len(t, partition.ISR, 2)
		require.Contains(t, partition.ISR, partition.Leader)
		require.NotContains(t, partition.ISR, victim)
	}
	startAll(others[0])
	leader.awaitState(victim, metadata.Live)
}

func TestASilentBrokerIsFencedAfterItsSession(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		leader, others := splitController(startAll(w.machines(3, briefSession...)...))
		others[0].cancel(errClosed) // its port stays open, but it sends no heartbeats
		leader.awaitState(others[0].brokerID(), metadata.Fenced)
	})
}

func TestTheControllerFailsOverAndRequestsFollow(t *testing.T) {
	t.Parallel()
	machines := startAll(newMachines(t, 3, endlessSession)...)
	for _, name := range []string{"a", "b", "c"} {
		leader, others := splitController(machines)
		leader.kill()
		others[0].createTopic(name, 3)
		others[1].awaitState(leader.brokerID(), metadata.Fenced)
		require.NotEqual(t, leader.brokerID(), others[1].ControllerID())
		startAll(leader)
		awaitReady(machines...)
		require.NotNil(t, leader.Image().TopicNamed(name))
	}
}

func TestWithoutAQuorumRequestsSayWhyAndControlledShutdownGivesUp(t *testing.T) {
	t.Parallel()
	survivor, others := splitController(startAll(newMachines(t, 3)...))
	others[0].kill()
	others[1].kill()
	survivor.Lifecycle.ControlledShutdown(t.Context()) // with no deadline
	eventually.True(t, "it steps down", func() bool { return survivor.ControllerID() == metadata.NoBroker })

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := survivor.Controller().CreateTopics(ctx, []decide.NewTopic{{Name: "t", Partitions: 1, ReplicationFactor: 1}}, false)
	require.ErrorIs(t, err, kerr.RequestTimedOut)
	require.ErrorContains(t, err, "a quorum of 2 of its 3 voters")
}

func TestControlledShutdownMovesPartitionsAndTheLeadership(t *testing.T) {
	t.Parallel()
	leader, others := splitController(startAll(newMachines(t, 3)...))
	topic := leader.createTopic("orders", 6)
	leader.Lifecycle.ControlledShutdown(deadline(t))
	require.Zero(t, leader.log.LeaderTerm())
	require.Equal(t, metadata.InControlledShutdown, leader.Image().Broker(leader.brokerID()).State)
	for partition := range leader.Image().PartitionsOf(topic.ID) {
		require.ElementsMatch(t, []int32{others[0].brokerID(), others[1].brokerID()}, partition.ISR)
		require.Contains(t, partition.ISR, partition.Leader)
	}
	leader.kill()
	others[0].awaitState(leader.brokerID(), metadata.Fenced)
}

func TestACrashedClusterReturnsAtNewAddressesAndElectsTheLongestLogs(t *testing.T) {
	t.Parallel()
	machines := startAll(newMachines(t, 3)...)
	topic, cluster := machines[0].createTopic("orders", 3), machines[0].Image().Cluster().ID
	for _, m := range machines {
		m.kill()
	}
	addresses := freeAddresses(t, 3)
	for i, m := range machines {
		m.settings["cluster.listen"], m.settings["cluster.join"] = addresses[i], addresses[0]
	}
	machines[1].logLength = 100
	for _, m := range startAll(machines...) {
		require.Equal(t, cluster, m.Image().Cluster().ID)
		eventually.True(t, "the longest log leads", func() bool {
			return !slices.ContainsFunc(slices.Collect(m.Image().PartitionsOf(topic.ID)), func(p *metadata.Partition) bool {
				return p.Leader != 2 || len(p.ISR) != 1
			})
		})
	}
}

func TestAClusterRestartsFromSavedAddressesAlone(t *testing.T) {
	t.Parallel()
	machines := startAll(newMachines(t, 3)...)
	for _, m := range machines {
		eventually.True(t, "every address is saved", func() bool {
			saved, err := m.local.Store.Addresses()
			return err == nil && len(saved) == 3
		})
	}
	for _, m := range machines {
		m.kill()
		delete(m.settings, "cluster.join")
	}
	require.Len(t, startAll(machines[1:]...)[0].log.Voters(), 3)
}

func TestADeadVoterIsReplacedAndReturnsAsANonVoter(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(4, briefSession...)...)
		leader, others := splitController(machines)
		index := slices.IndexFunc(others, func(m *machine) bool { return slices.Contains(leader.log.Voters(), m.local.ID) })
		dead := others[index]
		dead.kill()
		survivors := append(slices.Delete(others, index, index+1), leader)
		leader.awaitVoters(survivors...)
		startAll(dead)
		dead.awaitVoters(survivors...)
	})
}

func TestAWipedFounderTakesOverItsBrokerIDAsANewNode(t *testing.T) {
	t.Parallel()
	machines := startAll(newMachines(t, 3)...)
	wiped, observer := machines[0], machines[1]
	topic, before := observer.createTopic("orders", 3), wiped.local.ID
	wiped.kill()
	wiped.settings["log.dirs"] = t.TempDir()
	startAll(wiped)
	require.NotEqual(t, before, wiped.local.ID)
	require.Equal(t, wiped.local.ID, wiped.Image().Broker(1).Node)
	observer.awaitVoters(machines...)
	require.Len(t, observer.log.Members(), 3)
	for partition := range wiped.Image().PartitionsOf(topic.ID) {
		require.NotContains(t, slices.Concat(partition.ISR, partition.ELR), int32(1))
	}
}

func TestANewcomerCannotTakeARunningBrokersID(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		addresses := []string{"192.0.2.1:9093", "192.0.2.2:9093"}
		settings := append([]string{"broker.id=5"}, briefSession...)
		holder := startAll(w.machine(addresses[0], nil, settings...))[0]
		newcomer := w.machine(addresses[1], addresses[:1], settings...).start()
		err := newcomer.outcome(newcomer.serving)
		require.ErrorIs(t, err, kerr.DuplicateBrokerRegistration)
		require.ErrorContains(t, err, "broker ID 5 belongs to a running broker")
		newcomer.kill()
		eventually.True(t, "the newcomer has left Raft", func() bool { return len(holder.log.Members()) == 1 })
		require.Equal(t, holder.local.ID, holder.Image().Broker(5).Node)
	})
}

func TestAProcessWhoseRegistrationIsReplacedFails(t *testing.T) {
	t.Parallel()
	m := startAll(newMachine(t, "127.0.0.1:0", nil))[0]
	replacement := *m.Lifecycle.Registered()
	replacement.Incarnation = "another"
	_, _ = m.Controller().Register(deadline(t), decide.Registration{Broker: replacement}) // may fail with its node
	require.ErrorContains(t, m.outcome(m.failed), "taken over broker ID 1")
}
