package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestRecoveryFromTwoOfThreeVotersWiped(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 3)
	d.transact("before")
	d.consume(0)
	consumed := d.written
	d.writeMore()
	d.awaitIdenticalReplicas()
	survivor := d.cluster.Broker(3)
	require.NoError(t, d.cluster.Kill())
	d.destroy(d.cluster.Broker(1), d.cluster.Broker(2))

	d.recoverOn(survivor)
	d.requireRecovered()
	d.consume(consumed)
	d.transact("before", "after")

	d.awaitIdenticalReplicas()
	require.NoError(t, survivor.Kill()) // the new voters can do without it
	d.writeMore()
	d.requireHolds(d.written)
}

func TestRecoveryFromEveryVoterLost(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 5, 1)
	voters, others := d.votersAndOthers()
	require.Len(t, others, 2)
	// The broker that is recovered has no replica, and the one that has is left running.
	d.reassign(d.name, voters[0].ID, voters[1].ID, others[1].ID)
	d.writeMore()
	d.destroy(voters...)
	require.NoError(t, others[0].Stop())

	d.recoverOn(others[0])
	d.each((*harness.Broker).Launch, others[0], voters[0], voters[1])
	require.NoError(t, voters[0].WaitReady(t.Context()))
	require.Equal(t, 1, d.cli.status().Offline, "the fifth broker may have a longer log")
	d.cli.run("broker", "remove", fmt.Sprint(voters[2].ID), "--accept-loss")
	d.requireHolds(d.written)
	d.requireRecovered()
}

func TestRestoringAnOldBackup(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 1)
	moved := createTopic(t, d.cluster, "moved", 1)
	d.reassign("moved", 1)
	d.transact("before the backup")
	d.consume(0)
	backup := d.backUp()

	// The backup's leader falls behind, which its ISR does not say.
	stale := d.leader()
	added, err := d.cluster.Add()
	require.NoError(t, err)
	require.NoError(t, added.Start(t.Context()))
	moved.write(0, 10)
	d.reassign("moved", added.ID)
	createTopic(t, d.cluster, "later", 1).write(0, 10)
	d.reassign("later", added.ID)
	require.NoError(t, stale.Stop())
	d.writeMore()
	d.transact("before the backup", "after it")
	d.consume(20)
	consumed := d.written
	later, err := readSegments(added.PartitionDir("later", 0))
	require.NoError(t, err)

	// The second time, the logs hold the epochs and producer IDs of the first.
	for range 2 {
		d.loseAllMetadata()
		d.recoverOn(stale, "--backup", backup, "--added-brokers", "4")
		d.requireRecovered()
		moved.requireHolds(10)
		require.Equal(t, later, d.strayLog(added, "later"))
	}
	d.consume(consumed)
	d.transact("before the backup", "after it", "after the recovery")
}

func TestRestoringOntoEmptyMachines(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 2)
	backup := d.backUp()
	d.destroy(d.cluster.Brokers()...)
	d.recoverOn(d.cluster.Broker(2), "--backup", backup)
	d.written = 0
	d.requireRecovered()
	require.Contains(t, string(d.cli.run("meta", "get", "/config/topics/events")), "1048576")
}

func TestALostMajorityReturns(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 1)
	survivor, late, removed := d.cluster.Broker(1), d.cluster.Broker(2), d.cluster.Broker(3)
	d.awaitIdenticalReplicas()
	require.NoError(t, survivor.Kill())
	output, err := d.tryRecover(survivor)
	require.Error(t, err, output)
	require.Contains(t, output, "needs no recovery")

	// The majority's Raft log and records are ahead of the survivor's.
	createTopic(t, d.cluster, "unknown", 1)
	d.write(d.written, d.written+5)
	require.NoError(t, d.cluster.Kill())
	ahead, err := readSegments(late.PartitionDir(d.name, 0))
	require.NoError(t, err)

	d.recoverOn(survivor)
	require.NoError(t, survivor.Start(t.Context()))
	d.cli.run("elect", "--unclean")
	d.cli.run("broker", "remove", "3", "--detach")
	d.writeMore()

	// The two old brokers even form a quorum of their own, until they meet the survivor.
	require.NoError(t, survivor.Stop())
	d.each((*harness.Broker).Launch, late, removed)
	require.NoError(t, late.WaitReady(t.Context()))
	require.NoError(t, survivor.Launch())
	code, err := removed.WaitExit(testContext(t))
	require.NoError(t, err)
	require.Equal(t, 1, code)
	require.Contains(t, removed.Log(), "was removed from the cluster")
	awaitLog(t, late, "recovered without this log")

	require.NoError(t, os.Rename(removed.DataDir, removed.DataDir+".old"))
	d.admin = kadm.NewClient(newClient(t, d.cluster))
	d.requireRecovered()
	d.awaitIdenticalReplicas()
	require.Equal(t, ahead, d.strayLog(late, d.name))
	eventually.NoError(t, func(ctx context.Context) error {
		topics, err := d.admin.ListTopics(ctx)
		require.False(t, topics.Has("unknown"))
		return err
	})
}

func TestASecondRecoveryIsRefusedOrFormsASeparateCluster(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 1)
	d.awaitIdenticalReplicas()
	first, second := d.cluster.Broker(1), d.cluster.Broker(2)
	require.NoError(t, d.cluster.Kill())
	d.destroy(d.cluster.Broker(3))
	d.recoverOn(first)
	require.NoError(t, first.Start(t.Context()))
	output, err := d.tryRecover(second)
	require.Error(t, err, output)
	require.Contains(t, output, "needs no recovery")

	// Nothing can refuse a second recovery while the first broker is stopped. Recovering twice must not make
	// it win.
	require.NoError(t, first.Stop())
	d.recoverOn(second)
	d.recoverOn(second)
	require.NoError(t, errors.Join(first.Start(t.Context()), second.Start(t.Context())))
	awaitLog(t, first, "the cluster is split")
	awaitLog(t, second, "the cluster is split")
	d.cli.awaitProblem("neither was recovered from the other")

	// The broker changes sides even if it first starts while the other side is down.
	d.discardMetadata(second)
	require.NoError(t, errors.Join(first.Stop(), second.Launch()))
	awaitLog(t, second, "rejoining the cluster as a new node")
	require.NoError(t, second.Stop())
	d.requireRecovered()
}

// discardMetadata stops a broker and deletes its Raft store, so that it joins the others' cluster epoch at its
// next start.
func (d *recoveryFixture) discardMetadata(b *harness.Broker) {
	require.NoError(d.t, b.Stop())
	require.NoError(d.t, os.RemoveAll(filepath.Join(b.DataDir, "__cluster_metadata")))
}

func TestRecoveryWithTheLostBrokersRemoved(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 3)
	d.transact("before")
	d.consume(0)
	consumed := d.written
	d.awaitIdenticalReplicas()
	require.NoError(t, d.cluster.Kill())

	d.recoverOn(d.cluster.Broker(2))
	require.NoError(t, d.cluster.Broker(2).Start(t.Context()))
	d.cli.run("broker", "remove", "1", "--accept-loss")
	d.cli.run("broker", "remove", "3", "--accept-loss")
	d.requireHolds(d.written)
	d.writeMore()
	d.consume(consumed)
	d.transact("before", "after")

	d.destroy(d.cluster.Broker(1), d.cluster.Broker(3))
	d.requireRecovered()
	d.awaitIdenticalReplicas()
}

func TestRivalRecoveriesThatBothTookWritesLoseNeitherSide(t *testing.T) {
	t.Parallel()
	d := newRecoveryFixture(t, 3, 1)
	d.cli.run("topic", "config", d.name, "min.insync.replicas=1")
	d.awaitIdenticalReplicas()
	require.NoError(t, d.cluster.Kill())
	d.destroy(d.cluster.Broker(3))
	shared := d.written
	for _, b := range d.cluster.Brokers()[:2] {
		d.recoverOn(b)
		require.NoError(t, b.Start(t.Context()))
		d.cli.run("elect", "--unclean")
		d.written = shared
		d.writeMore()
		require.NoError(t, b.Stop())
	}
	givenUp := d.cluster.Broker(2)
	written, err := readSegments(givenUp.PartitionDir(d.name, 0))
	require.NoError(t, err)

	d.discardMetadata(givenUp)
	require.NoError(t, d.cluster.Start(t.Context()))
	d.reconnect().requireHolds(d.written)
	d.awaitIdenticalReplicas()
	require.Equal(t, written, d.strayLog(givenUp, d.name))
}
