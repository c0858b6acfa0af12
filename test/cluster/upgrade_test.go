//go:build history

package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testtree"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	thisBuild       = ""
	finalizeCommand = "ikada cluster upgrade finalize"
)

func TestAnUpgradeFromTheLastReleaseGoesUnnoticed(t *testing.T) {
	t.Parallel()
	upgradeFrom(t, lastRelease(t), harness.Options{Logins: true})
}

func TestAnUpgradeFromEachLevelGoesUnnoticed(t *testing.T) {
	t.Parallel()
	levels, err := harness.Levels()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(levels), int(version.MaxLevel-1), "docs/guides/upgrades.md names each earlier level's commit")
	for _, level := range levels[version.MinLevel-1:] {
		t.Run(fmt.Sprint(level.Number), func(t *testing.T) {
			t.Parallel()
			upgradeFrom(t, level, harness.Options{})
		})
	}
}

func lastRelease(t *testing.T) harness.Level {
	release, err := harness.LastRelease()
	require.NoError(t, err)
	return release
}

// prepareOld returns a cluster whose brokers will run an old commit, and the path of that build.
func prepareOld(t *testing.T, old harness.Level, opts harness.Options) (*harness.Cluster, string) {
	var err error
	opts.Binary, err = old.Binary()
	require.NoError(t, err)
	opts.Settings = map[string]string{"group.consumer.heartbeat.interval.ms": "300"}
	maps.Copy(opts.Settings, everyBrokerCoordinates)
	return harness.Prepare(t, opts), opts.Binary
}

func upgradeFrom(t *testing.T, old harness.Level, opts harness.Options) {
	c, oldBuild := prepareOld(t, old, opts)
	require.NoError(t, c.Start(t.Context()))
	apps, cli := startApplications(t, c), commandLine{t, c}
	if old.Number == version.MaxLevel { // There is nothing to finalize, so the way back stays open.
		apps.rollTo(thisBuild, nil)
		cli.requireLevels(old.Number, old.Number)
		apps.rollTo(oldBuild, nil)
		apps.finish()
		return
	}
	setQuota := []string{"quota", "set", "--client-id", "greedy", "--produce", "100000"}
	cli.requireLevels(old.Number, old.Number)

	apps.rollTo(thisBuild, func(next *harness.Broker, restarted int) {
		if restarted > 0 {
			_, err := cli.try("cluster", "upgrade", "finalize")
			require.ErrorContains(t, err, fmt.Sprintf("broker %d (", next.ID))
		}
	})
	cli.requireLevels(old.Number, version.MaxLevel)
	if old.Number < version.LevelQuotas {
		_, err := cli.try(setQuota...)
		require.ErrorContains(t, err, finalizeCommand)
	}
	apps.through(func() { causeSnapshots(apps.groups[0].topic) })
	apps.rollTo(oldBuild, nil)
	cli.requireLevels(old.Number, old.Number)
	apps.rollTo(thisBuild, nil)

	apps.through(func() {
		cli.run("cluster", "upgrade", "finalize")
		cli.requireLevels(version.MaxLevel, version.MaxLevel)
		cli.run(setQuota...)
		requireSlowed(createTopic(t, c, "greed", 1), "greedy", 100_000)
	})
	apps.through(func() { requireRefusal(t, c.Broker(1), oldBuild) })
	apps.finish()
}

// requireLevels waits until the status shows the levels, and as its changes those between them.
func (cli commandLine) requireLevels(inForce, reachable int32) {
	cli.t.Helper()
	eventually.NoError(cli.t, func(context.Context) error {
		var status struct {
			Level     int32
			Reachable int32 `json:"reachable_level"`
			Changes   []version.Change
		}
		require.NoError(cli.t, json.Unmarshal(cli.run("cluster", "upgrade", "status"), &status))
		if status.Level != inForce || status.Reachable != reachable {
			return fmt.Errorf("the levels are %d and %d, want %d and %d", status.Level, status.Reachable, inForce, reachable)
		}
		require.Equal(cli.t, version.ChangesBetween(inForce, reachable), status.Changes)
		return nil
	})
}

// causeSnapshots changes the metadata until each broker has written its first Raft snapshot.
func causeSnapshots(tp *topic) {
	snapshots := func(b *harness.Broker) []string {
		found, _ := filepath.Glob(filepath.Join(b.DataDir, "__cluster_metadata", "snapshots", "*[0-9]", "state.bin"))
		return found
	}
	for _, b := range tp.cluster.Brokers() {
		require.Empty(tp.t, snapshots(b), "the old build wrote it")
	}
	// A snapshot is due after 1,024 entries. Several changes are under way at once, so that they share syncs. That
	// takes several connections, since a broker handles the requests of one in turn.
	admins := make([]*kadm.Client, 8)
	for i := range admins {
		admins[i] = kadm.NewClient(newClient(tp.t, tp.cluster))
		defer admins[i].Close()
	}
	var changes errgroup.Group
	changes.SetLimit(len(admins))
	lacksSnapshot := func(b *harness.Broker) bool { return snapshots(b) == nil }
	for change := 0; change < 3000 && slices.ContainsFunc(tp.cluster.Brokers(), lacksSnapshot); change++ {
		if change > 520 { // A change takes up to two entries, and a broker looks only every 10 to 20 s whether enough have come.
			time.Sleep(50 * time.Millisecond)
		}
		changes.Go(func() error {
			setting := kadm.AlterConfig{Name: "max.message.bytes", Value: new(fmt.Sprint(2_000_000 + change))}
			altered, err := admins[change%len(admins)].AlterTopicConfigs(testContext(tp.t), []kadm.AlterConfig{setting}, tp.name)
			if err == nil && !kerr.IsRetriable(altered[0].Err) {
				err = altered[0].Err
			}
			return err
		})
	}
	require.NoError(tp.t, changes.Wait())
	require.False(tp.t, slices.ContainsFunc(tp.cluster.Brokers(), lacksSnapshot), "a broker has no snapshot")
}

type throttleCount struct{ atomic.Int64 }

func (c *throttleCount) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { c.Add(1) }

// requireSlowed writes 14 seconds' worth of a quota, of which 10 may pass at once, and requires the rest to be
// throttled.
func requireSlowed(tp *topic, clientID string, rate int) {
	var throttles throttleCount
	producer, began := newClient(tp.t, tp.cluster, kgo.ClientID(clientID), kgo.WithHooks(&throttles), kgo.ProducerBatchCompression(kgo.NoCompression())), time.Now()
	for _, seconds := range []int{7, 7, 0} {
		require.NoError(tp.t, producer.ProduceSync(testContext(tp.t), &kgo.Record{Topic: tp.name, Value: make([]byte, seconds*rate)}).FirstErr())
	}
	require.GreaterOrEqual(tp.t, time.Since(began), 3900*time.Millisecond)
	require.Positive(tp.t, throttles.Load())
}

// requireRefusal starts an old build on a broker's directory and on an empty one, and then restores the broker.
func requireRefusal(t *testing.T, b *harness.Broker, oldBuild string) {
	refused := func() {
		require.NoError(t, b.Launch())
		code, err := b.WaitExit(testContext(t))
		require.NoError(t, err)
		require.Equal(t, 1, code)
		require.Regexp(t, fmt.Sprintf("level (in force is )?%d", version.MaxLevel), b.LatestLog())
	}
	// A start that got as far as the logs would rebuild this file.
	require.NoError(t, b.Stop())
	require.NoError(t, os.Remove(filepath.Join(b.PartitionDir("classic", 0), "00000000000000000000.index")))
	own, before := b.DataDir, testtree.Describe(t, b.DataDir)
	b.Binary = oldBuild
	refused()
	require.Equal(t, before, testtree.Describe(t, own))

	b.DataDir = t.TempDir()
	refused()

	b.Binary, b.DataDir = thisBuild, own
	require.NoError(t, b.Start(t.Context()))
}
