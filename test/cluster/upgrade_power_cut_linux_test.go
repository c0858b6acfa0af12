//go:build history

package cluster_test

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/internal/harness"
)

var upgradeSeed = flag.Uint64("upgrade.seed", 0, "chooses the moments of the power cuts in an upgrade; 0 takes a new seed")

// A cutUpgrade is an upgrade during which all brokers lose power again and again.
type cutUpgrade struct {
	t       *testing.T
	cluster *harness.Cluster
	random  *rand.Rand
	// synced has flush.messages=1. byDefault does not, so it may lose records below version.LevelSyncByDefault.
	synced, byDefault *ledger
}

func TestAnUpgradeOutlivesAPowerCutInEachPhase(t *testing.T) {
	t.Parallel()
	release, seed := lastRelease(t), cmp.Or(*upgradeSeed, rand.Uint64())
	t.Logf("-upgrade.seed %d", seed)
	c, oldBuild := prepareOld(t, release, harness.Options{})
	for _, b := range c.Brokers() {
		harness.MountDisk(t, c, b.DataDir, strictDisk)
	}
	require.NoError(t, c.Start(t.Context()))
	awaitVoters(t, c)
	cli := commandLine{t, c}
	cli.run("topic", "create", "synced", "--partitions", "3", "--config", "flush.messages=1", "--config", "segment.bytes=1048576")
	u := &cutUpgrade{
		t: t, cluster: c, random: rand.New(rand.NewPCG(seed, 0)), byDefault: newLedger(createTopic(t, c, "default", 3)),
		synced: newLedger((&topic{t: t, cluster: c, name: "synced", partitions: 3}).reconnect()),
	}
	order := c.Brokers()
	u.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })

	u.cut("during the new build's first start on one broker", func() { u.restart(order[0], thisBuild) })
	u.cut("while the second broker stops, so that the new build must recover the old one's files", func() { u.beginStop(order[1], thisBuild) })
	u.cut("while both builds serve", func() { u.pause(time.Second) })
	u.cut("during the last broker's first start", func() { u.restart(order[2], thisBuild) })
	u.cut("during the first start on the way back", func() { u.restart(order[0], oldBuild) })
	u.cut("once the old build is installed everywhere, so that it must recover the new one's files", func() { u.install(oldBuild) })
	cli.requireLevels(release.Number, release.Number)
	u.cut("once the new build is installed everywhere, and twice more during its recovery", func() { u.install(thisBuild) }, cutPowerDuringRecovery)
	if release.Number < version.MaxLevel {
		cli.requireLevels(release.Number, version.MaxLevel)
		u.cut("as the request to finalize goes out", func() {
			u.beginFinalizing()
			u.pause(3 * time.Millisecond)
		})
		u.cut("when a broker has stored the new level, and again during recovery", func() {
			if before := u.beginFinalizing(); before < version.MaxLevel { // The first request may have got through.
				u.spin(func() bool { return strings.Contains(order[0].LatestLog(), "level has been raised") })
			}
			u.pause(20 * time.Millisecond)
		}, cutPowerDuringRecovery)
	}
	cli.requireLevels(version.MaxLevel, version.MaxLevel)

	t.Log("cutting the power at the new level, which syncs the older topic and the offsets too")
	requireNothingLost := underLoad(u.byDefault, func() error { return c.CutPower() }, smallWriter, largeWriter)
	require.NoError(t, c.Start(t.Context()))
	requireNothingLost()
	u.synced.requireNothingLost()
	u.synced.awaitIdenticalReplicas()
	u.byDefault.awaitIdenticalReplicas()
	eventually.NoError(t, func(context.Context) error {
		_, err := cli.try("cluster", "health")
		return err
	})
}

// cut puts both topics under load, and cuts the power when reach returns. The installed builds must then start, have
// every record of the synced topic, and serve the other.
func (u *cutUpgrade) cut(when string, reach func(), whileDown ...func(*testing.T, *harness.Cluster)) {
	u.t.Log("cutting the power", when)
	awaitSynced, stopSynced := u.synced.startLoad(writer{2000, 5 * time.Millisecond, smallWriter.acks})
	awaitOther, stopOther := u.byDefault.startLoad(writer{300, 5 * time.Millisecond, smallWriter.acks})
	awaitSynced()
	awaitOther()
	reach()
	require.NoError(u.t, u.cluster.CutPower())
	stopSynced()
	stopOther()
	for _, fault := range whileDown {
		fault(u.t, u.cluster)
	}
	require.NoError(u.t, u.cluster.Start(u.t.Context()))
	u.synced.requireNothingLost()
	u.byDefault.audit()
	u.synced.reconnect().awaitInSync()
	u.byDefault.reconnect().awaitInSync()
}

func (u *cutUpgrade) pause(limit time.Duration) {
	time.Sleep(time.Duration(u.random.Int64N(int64(limit))))
}

func (u *cutUpgrade) install(build string) {
	for _, b := range u.cluster.Brokers() {
		b.Binary = build
	}
}

// restart returns at some point of the broker's next start.
func (u *cutUpgrade) restart(b *harness.Broker, build string) {
	b.Binary = build
	require.NoError(u.t, relaunch(b))
	steps := []string{"\n", "opened the logs", "serving clients"}
	step := steps[u.random.IntN(len(steps))]
	u.spin(func() bool { return strings.Contains(b.LatestLog(), step) })
	u.pause(30 * time.Millisecond)
}

// beginStop returns at some point of the broker's controlled shutdown.
func (u *cutUpgrade) beginStop(b *harness.Broker, nextBuild string) {
	b.Binary = nextBuild
	var stopping sync.WaitGroup
	u.t.Cleanup(stopping.Wait)
	stopping.Go(func() { _ = b.Stop() }) // The cut is likely to end it.
	u.spin(func() bool { return strings.Contains(b.LatestLog(), "stopping") })
	u.pause(50 * time.Millisecond)
}

// beginFinalizing sends the request once, and does not wait for the answer. It returns the level before that.
func (u *cutUpgrade) beginFinalizing() int32 {
	operator := newAdminAPI(u.t, u.cluster)
	status, err := operator.Status(testContext(u.t))
	require.NoError(u.t, err)
	var asking sync.WaitGroup
	u.t.Cleanup(asking.Wait)
	asking.Go(func() { _, _ = operator.At(status.Controller).Finalize(u.t.Context(), 0) })
	return status.Level
}

// spin waits for a moment that is over too soon for the pauses of package eventually.
func (u *cutUpgrade) spin(reached func() bool) {
	u.t.Helper()
	for ctx := testContext(u.t); !reached(); time.Sleep(200 * time.Microsecond) {
		require.NoError(u.t, ctx.Err())
	}
}
