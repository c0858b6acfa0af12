package cluster_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// requireFailure launches a broker, which must exit with an error that says why.
func requireFailure(t *testing.T, b *harness.Broker, why string) {
	t.Helper()
	require.NoError(t, b.Launch())
	code, err := b.WaitExit(testContext(t))
	require.NoError(t, err)
	require.Equal(t, 1, code)
	require.Contains(t, b.LatestLog(), why)
}

func newSecret(t *testing.T) string {
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "cluster.secret")
	require.NoError(t, harness.Command(testContext(t), binary, "cluster", "secret", file).Run())
	return file
}

// awaitProblem waits until `cluster health` fails with a text.
func (cli commandLine) awaitProblem(text string) {
	cli.t.Helper()
	eventually(cli.t, func(context.Context) error {
		if printed, err := cli.try("cluster", "health"); err == nil || !strings.Contains(string(printed), text) {
			return fmt.Errorf("health says %s", printed)
		}
		return nil
	})
}

// countFencingsAndElections counts the fencings and elections so far, once the cluster is healthy.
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
			eventually(t, func(ctx context.Context) error {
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
	// It was the only seed, so without --join it is a wiped founder.
	requireFailure(t, first, "expects a member at this address")
}

func TestTheIntactBrokerKeepsItsDataWhenTheOthersAreRestored(t *testing.T) {
	t.Parallel()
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
	require.NoError(t, restored[0].WaitReady(t.Context()))
	createTopic(t, c, "other", 1)
	requireFailure(t, intact, "metadata has diverged")
	commandLine{t, c}.awaitProblem("broker 3 is down")

	// As the message advises, to keep the intact side.
	d := &recoveryFixture{topic: events}
	d.destroy(restored...)
	d.recoverOn(intact)
	require.NoError(t, c.Start(t.Context()))
	events.reconnect().requireHolds(20)
	later.reconnect().requireHolds(10)
}

func TestAPartitionWhoseBrokerDiedBeforeMakingItsLogComesUpByItself(t *testing.T) {
	t.Parallel()
	// The long session keeps the frozen broker live, and so the leader of the new topic.
	c := harness.Run(t, harness.Options{Settings: map[string]string{"broker.session.timeout.ms": "600000"}})
	var status struct{ Controller int32 }
	require.NoError(t, json.Unmarshal(commandLine{t, c}.run("cluster", "status"), &status))
	b := c.Broker(status.Controller%3 + 1)
	require.NoError(t, b.Pause())
	solo := createAt(t, c, "solo", b)
	require.NoError(t, b.Kill())
	require.NoDirExists(t, b.PartitionDir("solo", 0))
	require.NoError(t, b.Start(t.Context()))
	solo.write(0, 3)
}
