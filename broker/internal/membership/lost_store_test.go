package membership

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm"
)

func (m *machine) storeDir() string {
	return filepath.Join(m.settings["log.dirs"], "__cluster_metadata")
}

var storeLosses = map[string]func(dir string) error{
	"the directory is removed": os.RemoveAll,
	"the file is removed":      func(dir string) error { return os.Remove(filepath.Join(dir, "raft.db")) },
	"the file is cut short":    func(dir string) error { return os.Truncate(filepath.Join(dir, "raft.db"), 9000) },
}

func TestAFounderThatLostItsStoreRejoinsItsOwnClusterAsANewNode(t *testing.T) {
	for name, lose := range storeLosses {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *network) {
				w.disk, w.backend = vfs.OS{}, raftfsm.BoltBackend()
				machines := startAll(w.machines(3)...)
				m, observer := machines[0], machines[1]
				topic, before := m.createTopic("orders", 3), m.local.ID
				m.kill()
				require.NoError(t, lose(m.storeDir()))
				delete(m.settings, "cluster.join")
				delete(m.settings, "broker.id")

				w.cut(m)
				m.start()
				time.Sleep(5 * time.Second)
				require.Empty(t, m.log.Members(), "it must not found a cluster, though nobody calls")
				w.cut()
				awaitReady(m)
				require.NotEqual(t, before, m.local.ID)
				require.EqualValues(t, 1, m.brokerID())
				observer.awaitVoters(machines...)
				eventually.True(t, "the old node has left", func() bool { return len(observer.log.Members()) == 3 })
				for partition := range m.Image().PartitionsOf(topic.ID) {
					require.NotContains(t, slices.Concat(partition.ISR, partition.ELR), int32(1))
				}
				kept, _ := filepath.Glob(m.storeDir() + ".damaged.*/raft.db")
				require.Equal(t, name == "the file is cut short", len(kept) == 1)
			})
		})
	}
}

func TestABrokerThatLostItsStoreJoinsNoOtherCluster(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(2)
		for _, m := range machines {
			delete(m.settings, "cluster.join")
		}
		m, foreign := startAll(machines...)[0], machines[1]
		m.kill()
		require.NoError(t, w.disk.Remove(m.storeDir()))
		m.settings["cluster.join"] = foreign.port.Self().Address
		m.start().awaitLog("belongs to cluster " + foreign.Image().Cluster().ID)
		m.awaitLog("has admitted this broker yet")
		require.Len(t, foreign.log.Members(), 1)
	})
}

func TestALoneBrokerThatLostItsStoreSaysWhatToDo(t *testing.T) {
	t.Parallel()
	for name, lose := range storeLosses {
		m := startAll(newMachine(t, "127.0.0.1:0", nil))[0]
		m.kill()
		require.NoError(t, lose(m.storeDir()))
		for range 2 {
			err := m.tryStart()
			require.ErrorContains(t, err, "restore a backup with `ikada cluster recover`")
			if name == "the file is cut short" {
				require.ErrorIs(t, err, raftfsm.ErrCorrupt, "and it is still in its place")
			}
		}
		require.NoError(t, os.WriteFile(filepath.Join(m.settings["log.dirs"], "enrolment"), []byte("corrupt"), 0o600))
		require.ErrorContains(t, m.tryStart(), "is corrupt too")
	}
}
