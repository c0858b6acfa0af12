package membership

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// copyDir copies the data directory, of a machine that is stopped or idle.
func (m *machine) copyDir() string {
	dir := m.newDir()
	m.copyTree(m.settings["log.dirs"], dir)
	return dir
}

func (m *machine) copyTree(from, to string) {
	entries, err := m.env.FS.List(from)
	require.NoError(m.t, errors.Join(err, vfs.EnsureDir(m.env.FS, to)))
	for _, entry := range entries {
		from, to := filepath.Join(from, entry.Name), filepath.Join(to, entry.Name)
		if entry.IsDir {
			m.copyTree(from, to)
			continue
		}
		data, err := m.env.FS.ReadAll(from)
		require.NoError(m.t, errors.Join(err, vfs.WriteFile(m.env.FS, to, data)))
	}
}

// copies returns machines that run on copies of the machines' directories at other addresses, and name only each other as seeds.
func (w *network) copies(machines ...*machine) (copies []*machine) {
	var addresses []string
	for _, m := range machines {
		addresses = append(addresses, strings.Replace(m.settings["cluster.listen"], "192.0.2.", "198.51.100.", 1))
	}
	for i, m := range machines {
		copies = append(copies, w.machine(addresses[i], addresses, "log.dirs="+m.copyDir()))
	}
	return copies
}

func killAll(machines ...*machine) {
	for _, m := range machines {
		m.kill()
	}
}

// failure starts a process, and returns the error with which it fails to start or soon stops.
func (m *machine) failure() error {
	if err := m.tryStart(); err != nil {
		return err
	}
	defer m.kill()
	return m.outcome(m.failed)
}

// undisturbed calls happens, and requires that it causes no election, fencing or change of address.
func undisturbed(machines []*machine, happens func()) {
	time.Sleep(5 * time.Second)
	m := machines[0]
	term, version, book := m.Term(), m.Image().Version(), m.local.AddressBook.Addresses()
	happens()
	time.Sleep(10 * time.Second)
	for _, m := range machines {
		require.Empty(m.t, m.failed)
		require.Equal(m.t, [2]uint64{term, version}, [2]uint64{m.Term(), m.Image().Version()})
		require.Equal(m.t, book, m.local.AddressBook.Addresses())
		require.Empty(m.t, m.Splits())
	}
}

func TestCopiesOfRunningBrokersStopAndDisturbNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		killAll(machines...)
		cold := w.copies(machines...)
		startAll(machines...)
		undisturbed(machines, func() {
			for i, c := range append(cold, w.copies(machines...)...) {
				for range 2 {
					require.ErrorContains(t, c.failure(), fmt.Sprintf("is a copy: broker %d is already running at 192.0.2.%[1]d:9093", i%3+1))
				}
			}
		})
	})
}

func TestPeersRefuseACopyThatCannotReachItsOriginal(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		time.Sleep(time.Second)
		for _, original := range machines {
			c := w.copies(original)[0]
			c.env.Network = blindHost{c.env.Network, original.settings["cluster.listen"]}
			undisturbed(machines, func() {
				require.ErrorContains(t, c.failure(), "is already running at "+original.settings["cluster.listen"])
			})
		}
	})
}

func TestAnOlderCopyStopsWhileItsOriginalIsDown(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		m := machines[2]
		m.kill()
		elsewhere, inPlace, current := w.copies(m)[0], m.copyDir(), m.settings["log.dirs"]
		startAll(m)
		m.kill()
		machines[0].awaitState(3, metadata.Fenced)
		m.settings["log.dirs"] = inPlace
		undisturbed(machines[:2], func() {
			for _, c := range []*machine{elsewhere, m, elsewhere, m} {
				require.ErrorContains(t, c.failure(), "is an older copy: broker 3 has gone on from another")
			}
		})

		m.settings["log.dirs"] = current
		startAll(m)
		m.kill()
		m.settings["log.dirs"] = inPlace
		require.NoError(t, m.env.FS.Remove(m.storeDir()), "as the message advises")
		require.EqualValues(t, 3, startAll(m)[0].brokerID())
	})
}

func TestAMovedBrokerRejoinsThoughItsOldAddressIsSilent(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		for i, m := range machines {
			m.kill()
			w.cut(m)
			machines[i] = w.copies(m)[0]
			machines[i].settings["cluster.join"] = machines[(i+1)%3].settings["cluster.listen"]
			awaitReady(machines[i].start())
			require.Equal(t, m.local.ID, machines[i].local.ID)
		}
		machines[0].createTopic("orders", 1)
	})
}

func TestAReplacedNodeNeverComesBack(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		m, old := machines[2], machines[2].settings["log.dirs"]
		m.kill()
		m.settings["log.dirs"] = m.newDir()
		replacement := startAll(m)[0].local.ID
		machines[0].awaitVoters(machines...)
		m.kill()
		m.settings["log.dirs"] = old
		for range 2 {
			require.ErrorContains(t, m.start().outcome(m.serving), "another has replaced it as broker 3")
			m.kill()
		}
		require.Equal(t, replacement, machines[0].Image().Broker(3).Node)
	})
}

// restoreTwoOfThree leaves all three stopped, with a topic that only the third knows of.
func restoreTwoOfThree(w *network) []*machine {
	machines := startAll(w.machines(3)...)
	time.Sleep(time.Second)
	backups := []string{machines[0].copyDir(), machines[1].copyDir()}
	machines[2].createTopic("intact", 1)
	killAll(machines...)
	machines[0].settings["log.dirs"], machines[1].settings["log.dirs"] = backups[0], backups[1]
	return machines
}

func (m *machine) requireStored(topic string) {
	remains, err := raftfsm.ReadOfflineState(raftfsm.StoreOptions{Dir: m.storeDir(), Env: m.options.Env, Backend: m.options.RaftBackend})
	require.NoError(m.t, err)
	require.NotNil(m.t, remains.Metadata.Image.TopicNamed(topic))
}

func TestTheIntactBrokerStopsWhenARestoredMajorityHasGoneOn(t *testing.T) {
	for _, changes := range []int{0, 1, 20} {
		t.Run(fmt.Sprint(changes), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *network) {
				machines := restoreTwoOfThree(w)
				startAll(machines[:2]...)
				for i := range changes {
					machines[0].createTopic(fmt.Sprint("restored-", i), 1)
				}
				for range 2 {
					require.ErrorIs(t, machines[2].failure(), raftfsm.ErrDiverged)
					machines[2].requireStored("intact")
				}
				require.NoError(t, w.disk.Remove(machines[2].storeDir()))
				require.ErrorIs(t, machines[2].failure(), raftfsm.ErrDiverged, "its partitions are of the other history too")
				require.Equal(t, metadata.Fenced, machines[0].Image().Broker(3).State)
			})
		})
	}
}

func TestARestoredMajorityThatIsElectedFirstOverwritesNothing(t *testing.T) {
	for range 5 {
		t.Run("", func(t *testing.T) {
			simulate(t, func(t *testing.T, w *network) {
				machines := restoreTwoOfThree(w)
				for _, m := range machines {
					m.start()
				}
				time.Sleep(time.Minute)
				if len(machines[2].failed) == 0 { // it won the election
					require.NotNil(t, machines[0].Image().TopicNamed("intact"))
				}
				machines[2].kill()
				machines[2].requireStored("intact")
			})
		})
	}
}

func TestDivergedBrokersDoNotJoinARecoveryOfTheIntactOne(t *testing.T) {
	t.Parallel()
	machines := startAll(newMachines(t, 3)...)
	killAll(machines...)
	backups := []string{machines[0].copyDir(), machines[1].copyDir()}
	startAll(machines...)[2].createTopic("intact", 1)
	killAll(machines...)
	machines[0].settings["log.dirs"], machines[1].settings["log.dirs"] = backups[0], backups[1]
	startAll(machines[:2]...)[0].createTopic("restored", 1)
	killAll(machines...)

	_, err := recovery.RecoverQuorum(deadline(t), recovery.Request{Env: machines[2].options.Env, RaftBackend: machines[2].options.RaftBackend, Node: machines[2].options.Settings.Node(), Execute: true})
	require.NoError(t, err)
	startAll(machines[2])
	require.ErrorIs(t, machines[0].failure(), ErrSuperseded)
	require.ErrorIs(t, machines[0].failure(), raftfsm.ErrDiverged)
}

func TestAStoreThatIsOlderThanItsDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	m := startAll(newMachine(t, "127.0.0.1:0", nil))[0]
	m.kill()
	old := m.copyDir()
	startAll(m)[0].createTopic("orders", 1)
	m.kill()
	require.NoError(t, m.env.FS.Remove(m.storeDir()))
	require.NoError(t, os.Rename(old+"/__cluster_metadata", m.storeDir()))
	require.ErrorContains(t, m.tryStart(), "__cluster_metadata is an older copy")
}

func TestAChosenClusterID(t *testing.T) {
	const id, other = "MkU3OEVBNTcwNTJENDM2Qg", "AAAAAAAAAAAAAAAAAAAAAg"
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(4)
		for _, m := range machines {
			m.settings["cluster.id"] = id
			m.settings["cluster.join"] = machines[0].settings["cluster.listen"]
		}
		founder, joiner, twin, foreign := machines[0], machines[1], machines[2], machines[3]
		seed := maps.Clone(twin.settings)
		delete(twin.settings, "cluster.join")
		for _, m := range startAll(founder, joiner, twin) {
			require.Equal(t, id, m.Image().Cluster().ID)
		}

		twin.kill()
		twin.settings = seed
		startAll(twin)[0].awaitLog("two clusters that were each founded with the ID")
		require.Len(t, founder.log.Members(), 2)
		require.Len(t, founder.Splits(), 1)

		foreign.settings["cluster.id"] = other
		require.ErrorContains(t, foreign.failure(), "belongs to cluster "+id+", but cluster.id (CLUSTER_ID) is "+other)
		joiner.kill()
		joiner.settings["cluster.id"] = other
		require.ErrorContains(t, joiner.failure(), "belongs to cluster "+id+", but cluster.id (CLUSTER_ID) is "+other)
	})
}

func TestACopyOfARunningBrokerIsOlderOnceThatHasGoneOn(t *testing.T) {
	for name, goOn := range map[string]func(*machine){
		"it stopped on request":    func(m *machine) { m.Lifecycle.ControlledShutdown(deadline(m.t)) },
		"it applied later changes": func(m *machine) { m.createTopic("later", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *network) {
				leader, others := splitController(startAll(w.machines(3)...))
				m, lagging, id := others[0], others[1], others[0].brokerID()
				lagging.kill()
				time.Sleep(time.Second)
				copied := m.copyDir()
				goOn(m)
				time.Sleep(time.Second)
				if m.Image().TopicNamed("later") != nil { // a fencing needs a quorum
					startAll(lagging)
				}
				m.kill()
				time.Sleep(5 * time.Second)
				lagging.kill()

				// The copy must not elect the broker that lacks the last entries either.
				m.settings["log.dirs"] = copied
				lagging.start()
				for range 2 {
					require.ErrorContains(t, m.failure(), fmt.Sprintf("is an older copy: broker %d", id))
				}
				awaitReady(leader, lagging)
			})
		})
	}
}

// An older copy must not vote before a peer that knows better has had the chance to refuse it.
func TestARestartedNodeStaysOutOfRaftUntilItHasProbedItsPeers(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		leader, others := splitController(startAll(w.machines(4)...))
		votes := func(m *machine) bool { return slices.Contains(leader.log.Voters(), m.local.ID) }
		restarted, silent := others[slices.IndexFunc(others, votes)], others[slices.IndexFunc(others, func(m *machine) bool { return !votes(m) })]
		time.Sleep(2 * time.Second) // Every address is saved by then.
		timeToHearTheLeader := func() time.Duration {
			restarted.kill()
			restarted.start()
			took := timed(func() {
				require.NoError(t, notify.Until(deadline(t), restarted.Changed, func() bool { return restarted.log.Leader() != "" }))
			})
			awaitReady(restarted)
			return took
		}
		require.Less(t, timeToHearTheLeader(), peer.ProbeTimeout/2, "it waits no longer than the probes take")
		w.cut(silent)
		took := timeToHearTheLeader()
		require.GreaterOrEqual(t, took, peer.ProbeTimeout)
		require.Less(t, took, 2*peer.ProbeTimeout)
	})
}

func TestAPeerThatHasJustStartedRefusesAnOlderCopy(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := startAll(w.machines(3)...)
		lagging, restored, intact := machines[0], machines[1], machines[2]
		restored.kill()
		copied := restored.copyDir()
		startAll(restored)
		time.Sleep(time.Second)
		lagging.kill()
		intact.createTopic("later", 1)
		killAll(restored, intact)

		restored.settings["log.dirs"] = copied
		lagging.start()
		require.ErrorContains(t, restored.failure(), "is an older copy")
		awaitReady(intact.start(), lagging)
		require.NotNil(t, lagging.Image().TopicNamed("later"))
	})
}
