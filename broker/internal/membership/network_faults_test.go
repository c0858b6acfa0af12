package membership

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/metadata"
)

// These tests run at the default timers on a simulated clock, so their times hold on any machine.

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func TestGossipHealsAfterAPartitionOfMinutes(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(4)...)
		sees := func(count int) bool {
			return !slices.ContainsFunc(machines, func(m *machine) bool { return len(m.gossip.Members()) != count })
		}
		eventually.True(t, "all have met", func() bool { return sees(4) })
		w.cut(machines[:2]...)
		time.Sleep(3 * time.Minute)
		require.True(t, sees(2), "each side has forgotten the other")
		w.cut()
		require.Less(t, timed(func() { eventually.True(t, "gossip is whole", func() bool { return sees(4) }) }), 5*time.Second)
		awaitReady(machines...)
	})
}

func TestAReturningNodeDoesNotWaitOutRaftsBackOff(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		leader, others := splitController(startAll(w.machines(3)...))
		// Raft's pauses would have reached ten seconds, and one of these would fall early in one.
		for _, absence := range []time.Duration{22 * time.Second, 27 * time.Second} {
			others[0].kill()
			time.Sleep(absence)
			require.Less(t, timed(func() { startAll(others[0]) }), time.Second)
			require.NotZero(t, leader.log.LeaderTerm())
		}
	})
}

func TestSixEmptyNodesSplitInTwoFoundOneCluster(t *testing.T) {
	for name, test := range map[string]func(*testing.T, *network, []*machine){
		"from the start": func(t *testing.T, w *network, machines []*machine) {
			w.cut(machines[:3]...)
			for _, m := range machines {
				m.start()
			}
			time.Sleep(30 * time.Second)
			for _, m := range machines {
				require.Empty(t, m.port.Self().Cluster)
			}
		},
		"as the first one founds": func(t *testing.T, w *network, machines []*machine) {
			for _, m := range slices.Backward(machines) {
				m.start()
			}
			for machines[0].port.Self().Cluster == "" {
				time.Sleep(memnet.Latency / 2)
			}
			w.cut(machines[:3]...)
			time.Sleep(30 * time.Second)
			for _, m := range machines[3:] {
				require.Contains(t, []string{"", machines[0].port.Self().Cluster}, m.port.Self().Cluster)
				require.Empty(t, m.log.Members())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *network) {
				machines := w.machines(6)
				test(t, w, machines)
				w.cut()
				awaitReady(machines...)
				for _, m := range machines {
					require.Equal(t, machines[0].Image().Cluster().ID, m.Image().Cluster().ID)
				}
				require.Len(t, machines[0].log.Members(), 6)
			})
		})
	}
}

func TestAWipedFounderWithoutSeedsDoesNotServeBesideItsFormerPeers(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		founder, observer := machines[0], machines[1]
		cluster, before := founder.Image().Cluster().ID, founder.local.ID
		founder.kill()
		founder.settings["log.dirs"] = t.TempDir()
		delete(founder.settings, "cluster.join")
		for _, absence := range []time.Duration{0, time.Minute} {
			time.Sleep(absence)
			require.ErrorContains(t, founder.start().outcome(founder.failed), "start with --join")
			require.Empty(t, founder.local.Store.Identity().Cluster)
			founder.kill()
		}

		// With no member in earshot nothing can tell it from a new node.
		w.cut(founder)
		startAll(founder)
		w.cut()
		require.ErrorContains(t, founder.outcome(founder.failed), "of cluster "+cluster+" expects a member at this address")
		require.Len(t, founder.log.Members(), 1)
		founder.kill()
		require.ErrorContains(t, founder.start().outcome(founder.serving), "expects a member", "a restart does not serve for a moment either")
		founder.kill()
		require.Equal(t, before, observer.Image().Broker(1).Node)
		require.Equal(t, metadata.Fenced, observer.Image().Broker(1).State)

		require.NoError(t, observer.Controller().RemoveBroker(deadline(t), 1, 0, false))
		time.Sleep(time.Minute)
		startAll(founder)
		time.Sleep(time.Minute)
		require.Empty(t, founder.failed, "the others have given the address up")
	})
}

func TestFailoverAtTheDefaultTimers(t *testing.T) {
	type scenario struct {
		*network
		leader, follower *machine
		all              []*machine
	}
	for name, test := range map[string]struct {
		fault func(scenario) (victim *machine)
		limit time.Duration
	}{
		"a killed broker":     {func(s scenario) *machine { s.follower.kill(); return s.follower }, 100 * time.Millisecond},
		"a killed controller": {func(s scenario) *machine { s.leader.kill(); return s.leader }, 500 * time.Millisecond},
		"a silent broker":     {func(s scenario) *machine { s.cut(s.follower); return s.follower }, 1400 * time.Millisecond}, // three ticks, and the attempts to connect
		"a silent controller": {func(s scenario) *machine { s.cut(s.leader); return s.leader }, 1500 * time.Millisecond},
		"a broker whose machine answers while its heartbeats are lost": {func(s scenario) *machine {
			s.loseHeartbeats(s.follower, s.leader)
			return s.follower
		}, 3100 * time.Millisecond},
		// What follows the controller's end: a whole new session would be three seconds.
		"a broker that was silent under the last controller": {func(s scenario) *machine {
			s.loseHeartbeats(s.follower, s.all...)
			time.Sleep(2400 * time.Millisecond)
			s.leader.kill()
			return s.follower
		}, 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *network) {
				leader, others := splitController(startAll(w.machines(4)...))
				votes := func(m *machine) bool { return slices.Contains(leader.log.Voters(), m.local.ID) }
				spare, observer := others[slices.IndexFunc(others, func(m *machine) bool { return !votes(m) })], others[slices.IndexFunc(others, votes)]
				time.Sleep(time.Second)
				victim := test.fault(scenario{w, leader, spare, append(others, leader)})
				require.Less(t, timed(func() { observer.awaitState(victim.brokerID(), metadata.Fenced) }), test.limit)
				time.Sleep(4 * time.Second)
				require.Equal(t, metadata.Live, observer.Image().Broker(observer.brokerID()).State)
			})
		})
	}
}

func TestASplitVoteIsShort(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		leader, others := splitController(startAll(w.machines(3)...))
		time.Sleep(time.Second)
		w.cut(leader)
		term := leader.Term()
		for _, m := range others {
			go func() { _ = m.log.Campaign() }()
		}
		took := timed(func() { leader, _ = splitController(others) })
		require.Greater(t, leader.Term(), term+1, "the first vote was split")
		require.Less(t, took, 500*time.Millisecond)
	})
}

func TestBriefSilencesCauseNoElectionAndNoFencing(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		leader, others := splitController(startAll(w.machines(3)...))
		term, version := leader.Term(), leader.Image().Version()
		for range 3 {
			cut := func(m *machine) func() { w.cut(m); return func() { w.cut() } }
			for _, fault := range []struct {
				begin   func() (heal func())
				silence time.Duration
			}{
				{func() func() { return cut(leader) }, 300 * time.Millisecond},
				{func() func() { return cut(others[0]) }, 300 * time.Millisecond},
				// These last longer, but the machine can still be reached, from everywhere or from another broker.
				{func() func() { return w.loseHeartbeats(others[0], leader) }, 2 * time.Second},
				{func() func() { return w.impair(memnet.Impairment{Cut: true}, others[0], leader) }, 2 * time.Second},
			} {
				heal := fault.begin()
				time.Sleep(fault.silence)
				heal()
				time.Sleep(time.Second)
			}
		}
		require.Equal(t, term, leader.log.LeaderTerm())
		require.Equal(t, version, leader.Image().Version())
	})
}

func TestWithoutAQuorumRequestsFailAtOnceUntilItReturns(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		w.cut(machines[0])
		for _, limit := range []time.Duration{6 * time.Second, time.Millisecond} {
			require.Less(t, timed(func() {
				_, err := machines[0].Controller().CreateTopics(deadline(t), []decide.NewTopic{{Name: "t", Partitions: 1, ReplicationFactor: 1}}, false)
				require.ErrorIs(t, err, kerr.RequestTimedOut)
				require.ErrorContains(t, err, "a quorum of 2 of its 3 voters, and this broker cannot reach broker 2 or broker 3")
			}), limit)
		}
		w.cut()
		time.Sleep(time.Second)
		machines[0].createTopic("orders", 1)
	})
}
