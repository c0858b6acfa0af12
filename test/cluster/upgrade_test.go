//go:build history

package cluster_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testtree"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	thisBuild   = ""
	quotasLevel = 2
)

func TestAnUpgradeFromEachEarlierLevelGoesUnnoticed(t *testing.T) {
	levels, err := harness.Levels()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(levels), int(version.MaxLevel-1), "docs/guides/upgrades.md names each earlier level's commit")
	for _, level := range levels[version.MinLevel-1 : version.MaxLevel-1] {
		t.Run(fmt.Sprint(level.Number), func(t *testing.T) { upgradeFrom(t, level) })
	}
}

func upgradeFrom(t *testing.T, level harness.Level) {
	oldBuild, err := level.Binary()
	require.NoError(t, err)
	c := harness.Prepare(t, harness.Options{Settings: everyBrokerCoordinates})
	for _, b := range c.Brokers() {
		b.Binary = oldBuild
	}
	require.NoError(t, c.Start(t.Context()))
	apps, cli := startApplications(t, c), commandLine{t, c}
	setQuota := []string{"quota", "set", "--client-id", "greedy", "--produce", "100000"}
	cli.requireLevels(level.Number, level.Number)

	apps.rollTo(thisBuild, func(next *harness.Broker, restarted int) {
		if restarted > 0 {
			_, err := cli.try("cluster", "upgrade", "finalize")
			require.ErrorContains(t, err, fmt.Sprintf("broker %d (", next.ID))
		}
	})
	cli.requireLevels(level.Number, version.MaxLevel)
	if level.Number < quotasLevel {
		_, err = cli.try(setQuota...)
		require.ErrorContains(t, err, "ikada cluster upgrade finalize")
	}
	apps.through(func() { causeSnapshots(apps.events) })
	apps.rollTo(oldBuild, nil)
	cli.requireLevels(level.Number, level.Number)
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

// applications are clients that use a cluster in every way at once. Any error that they see fails the test.
type applications struct {
	t          *testing.T
	cluster    *harness.Cluster
	events     *topic
	traffic    *traffic
	members    []*member
	identity   []string
	bank       *bank
	processors []func()
	// processorErrors may be read once the processors have ended.
	processorErrors [2]strings.Builder
	// written has a topic from each stage, so that every build opens what the others have made.
	written []*topic
}

func startApplications(t *testing.T, c *harness.Cluster) *applications {
	a := &applications{t: t, cluster: c, events: createTopic(t, c, "events", 6), bank: openBank(t, c)}
	next, classic := make(positions, a.events.partitions), kgo.HeartbeatInterval(300*time.Millisecond)
	a.members = []*member{a.events.join(next, classic), a.events.join(next, classic)}
	awaitEqualShares(t, a.members, 3)
	a.identity = memberIDs(a.members)
	a.traffic = a.events.startTraffic()
	for i, protocol := range txnProtocols {
		a.processors = append(a.processors, startProcessor(t, c, protocol, &a.processorErrors[i]))
	}
	a.through(func() {})
	return a
}

// through keeps transfers coming during a change, and then checks all that has been written.
func (a *applications) through(change func()) {
	ordering, stop := context.WithCancel(a.t.Context())
	var orders errgroup.Group
	orders.Go(func() (err error) {
		for pace := time.Tick(50 * time.Millisecond); err == nil; <-pace {
			if err = a.bank.order(5); ordering.Err() != nil {
				break
			}
		}
		return err
	})
	func() {
		defer stop()
		change()
	}()
	require.NoError(a.t, orders.Wait())
	a.bank.audit(0)
	a.traffic.awaitProgress()
	a.written = append(a.written, createTopic(a.t, a.cluster, fmt.Sprint("stage-", len(a.written)), 3))
	a.written[len(a.written)-1].write(0, 10)
	for _, topic := range a.written {
		topic.requireHolds(10)
	}
}

// rollTo restarts every broker with a binary. If before is not nil, it is called ahead of each restart.
func (a *applications) rollTo(binary string, before func(next *harness.Broker, restarted int)) {
	a.through(func() {
		restarted := 0
		order, printed, err := newRoller(a.t, a.cluster).roll(func(b *harness.Broker) error {
			if before != nil {
				before(b, restarted)
			}
			a.traffic.awaitProgress() // so that every mixture of builds carries records
			restarted++
			b.Binary = binary
			return relaunch(b)
		})
		require.NoError(a.t, err, printed)
		require.ElementsMatch(a.t, []int32{1, 2, 3}, order)
		a.events.awaitPreferredLeaders()
	})
}

func (a *applications) finish() {
	a.traffic.finish()
	a.events.awaitCommitted(a.traffic.sent.Load())
	require.Equal(a.t, a.identity, memberIDs(a.members), "the members keep their place in the group")
	for _, m := range a.members {
		require.NoError(a.t, m.leave())
	}
	for i, kill := range a.processors {
		kill()
		require.Empty(a.t, a.processorErrors[i].String())
	}
	require.Equal(a.t, a.bank.expected, a.bank.actual)
	a.bank.entries.awaitIdenticalReplicas()
	requireEveryOffsetIsARecordOrAMarker(a.bank.entries)
}

func (cli commandLine) requireLevels(inForce, reachable int32) {
	cli.t.Helper()
	eventually.NoError(cli.t, func(context.Context) error {
		var status struct {
			Level     int32
			Reachable int32 `json:"reachable_level"`
		}
		require.NoError(cli.t, json.Unmarshal(cli.run("cluster", "upgrade", "status"), &status))
		if status.Level != inForce || status.Reachable != reachable {
			return fmt.Errorf("the levels are %+v, want %d and %d", status, inForce, reachable)
		}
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
	// A snapshot is due after 1,024 entries, and a change takes two. They are counted, since on a
	// busy machine they take longer than any one wait may.
	for change := range 520 {
		eventually.NoError(tp.t, func(ctx context.Context) error {
			altered, err := tp.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "max.message.bytes", Value: new(fmt.Sprint(2_000_000 + change))}}, tp.name)
			if err == nil {
				err = altered[0].Err
			}
			return err
		})
	}
	for _, b := range tp.cluster.Brokers() {
		eventually.NoError(tp.t, func(context.Context) error {
			if snapshots(b) == nil {
				return fmt.Errorf("%s has no snapshot", b)
			}
			return nil
		})
	}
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
	require.NoError(t, os.Remove(filepath.Join(b.PartitionDir("events", 0), "00000000000000000000.index")))
	own, before := b.DataDir, testtree.Describe(t, b.DataDir)
	b.Binary = oldBuild
	refused()
	require.Equal(t, before, testtree.Describe(t, own))

	b.DataDir = t.TempDir()
	refused()

	b.Binary, b.DataDir = thisBuild, own
	require.NoError(t, b.Start(t.Context()))
}
