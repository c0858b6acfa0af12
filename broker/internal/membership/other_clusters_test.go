package membership

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestASeedOfAnotherClusterIsReportedOnBothSidesWhileItLasts(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(2)
		a, b := machines[0], machines[1]
		for _, m := range machines {
			delete(m.settings, "cluster.join")
		}
		startAll(a, b)
		addressA, addressB := a.port.Self().Address, b.port.Self().Address
		a.kill()
		a.settings["cluster.join"] = addressA + "," + addressB
		startAll(a)
		time.Sleep(20 * time.Second)
		require.Equal(t, []admin.OtherCluster{{Address: addressB, ClusterID: b.Image().Cluster().ID, Seed: addressB}}, a.OtherClusters())
		require.Equal(t, []admin.OtherCluster{{Address: addressA, ClusterID: a.Image().Cluster().ID}}, b.OtherClusters())
		for _, m := range machines {
			m.awaitLog("--join cannot merge clusters")
			require.Empty(t, m.failed)
		}

		// The remedy.
		a.kill()
		a.settings["log.dirs"], a.settings["broker.id"] = a.newDir(), "3"
		startAll(a)
		time.Sleep(6 * time.Second)
		require.Empty(t, a.OtherClusters())
		require.Empty(t, b.OtherClusters())
	})
}

func TestAProbeForADeadMemberIsNotTakenForASeed(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(2)
		for _, m := range machines {
			delete(m.settings, "cluster.join")
		}
		startAll(machines...)
		machines[0].local.AddressBook.Learn("dead", machines[1].port.Self().Address)
		machines[1].awaitLog("refused a node that is not of this cluster")
		time.Sleep(2 * time.Second)
		require.Empty(t, machines[0].OtherClusters())
		require.Empty(t, machines[1].OtherClusters())
	})
}

func TestTheObstacleNamesTheBrokersThatAreMissing(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(3)
		first := machines[0].start()
		seeds := strings.Split(first.settings["cluster.join"], ",")
		time.Sleep(3 * time.Second)
		require.ErrorContains(t, first.Obstacle(), seeds[2]+" does not answer")

		startAll(machines[1:]...)
		awaitReady(first)
		require.NoError(t, first.Obstacle())

		for _, m := range machines {
			m.kill()
		}
		first.start()
		time.Sleep(5 * time.Second)
		require.ErrorContains(t, first.Obstacle(), "the cluster has no controller")
		require.NotContains(t, first.Obstacle().Error(), "reach node")
	})
}
