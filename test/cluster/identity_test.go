package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func newSecret(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "cluster.secret")
	require.NoError(t, ikadaCommand(t, "cluster", "secret", file).Run())
	return file
}

// countFencingsAndElections waits until the cluster is healthy, and counts the fencings and controller
// elections so far.
func (cli commandLine) countFencingsAndElections() (count int) {
	cli.run("cluster", "health", "--wait")
	for _, b := range cli.cluster.Brokers() {
		count += strings.Count(b.Log(), "fencing a broker") + strings.Count(b.Log(), "this broker is the controller")
	}
	return count
}

func TestARestoreDrillLeavesTheOriginalAlone(t *testing.T) {
	t.Parallel()
	options := harness.Options{Settings: map[string]string{"cluster.secret.file": newSecret(t)}}
	c, drill := harness.Run(t, options), harness.Prepare(t, options)
	events := createTopic(t, c, "events", 3)
	events.write(0, 10)
	require.NoError(t, c.Stop())
	for _, b := range drill.Brokers() {
		b.DataDir = copyOf(t, c.Broker(b.ID).DataDir)
	}
	require.NoError(t, c.Start(t.Context()))
	cli := commandLine{t, c}
	before := cli.countFencingsAndElections()

	for _, b := range drill.Brokers() {
		requireFailure(t, b, fmt.Sprintf("is a copy: broker %d is already running at %s", b.ID, c.Broker(b.ID).ClusterAddr))
	}
	// As the message advises, the copies get a secret of their own.
	secret := newSecret(t)
	for _, b := range drill.Brokers() {
		b.Settings["cluster.secret.file"] = secret
	}
	require.NoError(t, drill.Start(t.Context()))
	copied := (&topic{t: t, cluster: drill, name: "events", partitions: 3}).reconnect()
	copied.write(10, 30)
	copied.requireHolds(30)

	events.requireHolds(10)
	require.Equal(t, before, cli.countFencingsAndElections())
}

func TestARecoveredCopyDoesNotSupersedeItsRunningOriginal(t *testing.T) {
	t.Parallel()
	d, drill := newRecoveryFixture(t, 3, 1), harness.Prepare(t, harness.Options{Brokers: 1})
	require.NoError(t, d.cluster.Stop())
	copied := drill.Broker(1)
	copied.DataDir = copyOf(t, d.cluster.Broker(1).DataDir)
	d.recoverOn(copied)
	require.NoError(t, d.cluster.Start(t.Context()))
	before := d.cli.countFencingsAndElections()
	requireFailure(t, copied, "is a copy: broker 1 is already running")
	require.Equal(t, before, d.cli.countFencingsAndElections())
}

func TestAReplacedBrokerDoesNotBringItsOldRecordsBack(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	cli, b := commandLine{t, c}, c.Broker(3)
	solo := createAt(t, c, "solo", b)
	solo.write(0, 5)
	require.NoError(t, b.Stop())
	old, replacement := b.DataDir, t.TempDir()
	b.DataDir = replacement
	require.NoError(t, b.Start(t.Context()))
	cli.awaitProblem("1 partition offline because every complete copy is gone (first: solo-0)")
	cli.run("elect", "--unclean")
	solo.write(0, 3)
	require.NoError(t, b.Stop())

	b.DataDir = old
	requireFailure(t, b, "another has replaced it as broker 3")
	b.DataDir = replacement
	require.NoError(t, b.Start(t.Context()))
	solo.requireHolds(3)
}

func TestAPartitionWhoseOnlyCopyIsGoneStaysOfflineUntilItReturns(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	cli, b := commandLine{t, c}, c.Broker(3)
	solo := createAt(t, c, "solo", b)
	solo.write(0, 10)
	requireOffline := func() {
		t.Helper()
		for range 2 { // a restart changes nothing
			require.NoError(t, b.Start(t.Context()))
			cli.awaitProblem("every complete copy is gone")
			eventually.NoError(t, func(ctx context.Context) error {
				topics, err := solo.admin.ListTopics(ctx, "solo")
				if p := topics["solo"].Partitions[0]; !errors.Is(p.Err, kerr.LeaderNotAvailable) {
					return errors.Join(err, fmt.Errorf("the partition is %+v", p))
				}
				return nil
			})
			require.NoError(t, b.Stop())
		}
	}

	t.Log("its directory is deleted, and put back")
	require.NoError(t, b.Stop())
	dir, aside := b.PartitionDir("solo", 0), filepath.Join(t.TempDir(), "aside")
	require.NoError(t, os.Rename(dir, aside))
	requireOffline()
	require.NoError(t, errors.Join(os.RemoveAll(dir), os.Rename(aside, dir)))
	require.NoError(t, b.Start(t.Context()))
	solo.requireHolds(10)

	t.Log("the broker starts once without its disk")
	require.NoError(t, b.Stop())
	disk := b.DataDir
	b.DataDir = t.TempDir()
	requireOffline()
	b.DataDir = disk
	requireFailure(t, b, "move __cluster_metadata out of this directory")
	require.NoError(t, os.RemoveAll(filepath.Join(disk, "__cluster_metadata")))
	require.NoError(t, b.Start(t.Context()))
	solo.requireHolds(10)
	cli.run("cluster", "health", "--wait")
}

func TestATopicWithTheDefaultFactorGainsReplicasAsTheClusterGrows(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1})
	events, cli, first := createTopic(t, c, "events", 2), commandLine{t, c}, c.Broker(1)
	events.write(0, 10)
	for range 2 {
		added, err := c.Add()
		require.NoError(t, err)
		require.NoError(t, added.Start(t.Context()))
	}
	cli.run("cluster", "health", "--wait")
	awaitVoters(t, c)

	require.NoError(t, errors.Join(first.Kill(), first.Wipe()))
	events.reconnect().requireHolds(10)
	// Broker 1 was the only seed, so when it starts empty it tries to found a new cluster, and must be stopped
	// from that.
	requireFailure(t, first, "expects a member at this address")
}

// restoreTwoOfThree stops a cluster and gives brokers 1 and 2 older copies of their data directories.
// Then scenario runs. Afterwards, a recovery on the intact broker 3 must bring back every record.
func restoreTwoOfThree(t *testing.T, scenario func(c *harness.Cluster, intact *harness.Broker)) {
	c := harness.Run(t, harness.Options{})
	events, restored, intact := createTopic(t, c, "events", 1), c.Brokers()[:2], c.Broker(3)
	events.write(0, 10)
	require.NoError(t, c.Stop())
	backups := []string{copyOf(t, restored[0].DataDir), copyOf(t, restored[1].DataDir)}
	require.NoError(t, c.Start(t.Context()))
	later := createTopic(t, c, "later", 1)
	later.write(0, 10)
	events.write(10, 20)
	events.awaitIdenticalReplicas()
	later.awaitIdenticalReplicas()
	require.NoError(t, c.Stop())

	for i, b := range restored {
		b.DataDir = backups[i]
		require.NoError(t, b.Launch())
	}
	scenario(c, intact)

	// This is what the broker's error message advises for keeping the intact side.
	d := &recoveryFixture{topic: events}
	d.destroy(restored...)
	d.recoverOn(intact)
	require.NoError(t, c.Start(t.Context()))
	events.reconnect().requireHolds(20)
	later.reconnect().requireHolds(10)
}

func TestTheIntactBrokerKeepsItsDataWhenTheOthersAreRestored(t *testing.T) {
	t.Parallel()
	restoreTwoOfThree(t, func(c *harness.Cluster, intact *harness.Broker) {
		require.NoError(t, c.Broker(1).WaitReady(t.Context()))
		createTopic(t, c, "other", 1)
		requireFailure(t, intact, "metadata has diverged")
		commandLine{t, c}.awaitProblem("broker 3 is down")
	})
}

// The intact broker starts with the others, so it may follow a Raft leader whose metadata then diverges.
// Depending on who wins the election, the signal finds it serving, waiting or already ending.
func TestTheIntactBrokerKeepsItsDataThroughAControlledShutdownBesideRestoredOnes(t *testing.T) {
	t.Parallel()
	restoreTwoOfThree(t, func(c *harness.Cluster, intact *harness.Broker) {
		require.NoError(t, intact.Launch())
		eventually.True(t, "all have logged something, and so handle signals", func() bool {
			return !slices.ContainsFunc(c.Brokers(), func(b *harness.Broker) bool { return b.LatestLog() == "" })
		})
		eventually.True(t, "a controller is elected, or a broker has given up", func() bool {
			return slices.ContainsFunc(c.Brokers(), func(b *harness.Broker) bool {
				return !b.Running() || strings.Contains(b.LatestLog(), "this broker is the controller")
			})
		})
		for _, b := range slices.Backward(c.Brokers()) {
			stopErr := b.Stop()
			code, err := b.WaitExit(testContext(t))
			require.NoError(t, err)
			if stopErr != nil || code != 0 {
				require.Equal(t, 1, code, stopErr)
				require.Regexp(t, "metadata has diverged|is an older copy", b.LatestLog())
			}
		}
	})
}

func TestAPartitionWhoseBrokerDiedBeforeMakingItsLogComesUpByItself(t *testing.T) {
	t.Parallel()
	// The long session keeps the frozen broker live, and so the leader of the new topic.
	c := harness.Run(t, harness.Options{Settings: map[string]string{"broker.session.timeout.ms": "600000"}})
	status := commandLine{t, c}.status()
	b := c.Broker(status.Controller%3 + 1)
	require.NoError(t, b.Pause())
	solo := createAt(t, c, "solo", b)
	require.NoError(t, b.Kill())
	require.NoDirExists(t, b.PartitionDir("solo", 0))
	require.NoError(t, b.Start(t.Context()))
	solo.write(0, 3)
}
