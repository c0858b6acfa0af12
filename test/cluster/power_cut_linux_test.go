package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// strictDisk does as little for a careless program as ext4 can. It does not write a file's data because the file
// is renamed, and commits its journal only when a sync asks for that.
var strictDisk = harness.DiskOptions{Bytes: 1 << 30, MountOptions: []string{"noauto_da_alloc", "commit=600"}}

// runOnDisks starts brokers that each have a disk of their own. No setting that bears on durability is changed.
func runOnDisks(t *testing.T, brokers int, opts harness.DiskOptions) (c *harness.Cluster, disks []*harness.Disk) {
	t.Helper()
	c = harness.Prepare(t, harness.Options{Brokers: brokers, Settings: everyBrokerCoordinates})
	for _, b := range c.Brokers() {
		disks = append(disks, harness.MountDisk(t, c, b.DataDir, opts))
	}
	require.NoError(t, c.Start(t.Context()))
	return c, disks
}

// createUnsynced creates a topic with Kafka's default for flush.messages.
func createUnsynced(t *testing.T, c *harness.Cluster, name string, partitions int32) *topic {
	t.Helper()
	tp := (&topic{t: t, cluster: c, name: name, partitions: partitions}).reconnect()
	_, err := tp.admin.CreateTopic(testContext(t), partitions, -1, map[string]*string{"flush.messages": new(fmt.Sprint(int64(math.MaxInt64)))}, name)
	require.NoError(t, err)
	return tp
}

// underLoad calls fault while the writers, a consumer and a committer of offsets are busy. The function that it
// returns checks that all that they were told is still true.
func underLoad(l *ledger, fault func() error, writers ...writer) (requireNothingLost func()) {
	l.t.Helper()
	committer := startCommitter(l.topic)
	awaitProgress, stop := l.startLoad(writers...)
	awaitProgress()
	time.Sleep(rand.N(largeWriter.pause))
	require.NoError(l.t, fault())
	stop()
	committer.stop()
	return func() {
		l.t.Helper()
		l.requireNothingLost()
		committer.requireKept()
	}
}

// A committer commits ever higher offsets for a new group.
type committer struct {
	*topic
	group     string
	committed atomic.Int64
	stop      func()
}

func startCommitter(tp *topic) *committer {
	ctx, cancel := context.WithCancel(tp.t.Context())
	var running sync.WaitGroup
	c := &committer{topic: tp, group: fmt.Sprint("group-", rand.Uint64()), stop: func() { cancel(); running.Wait() }}
	admin := kadm.NewClient(newClient(tp.t, tp.cluster))
	running.Go(func() {
		defer admin.Close()
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			var offsets kadm.Offsets
			offsets.AddOffset(tp.name, 0, c.committed.Load()+1, -1)
			if admin.CommitAllOffsets(ctx, c.group, offsets) == nil {
				c.committed.Add(1)
			}
		}
	})
	tp.t.Cleanup(c.stop)
	eventually.True(tp.t, "an offset is committed", func() bool { return c.committed.Load() > 0 })
	return c
}

func (c *committer) requireKept() {
	c.t.Helper()
	eventually.NoError(c.t, func(ctx context.Context) error {
		offsets, err := c.admin.FetchOffsets(ctx, c.group)
		if err := errors.Join(err, offsets.Error()); err != nil {
			return err
		}
		require.GreaterOrEqual(c.t, offsets[c.name][0].At, c.committed.Load(), "a committed offset is lost")
		return nil
	})
}

// cutPowerDuringRecovery launches the brokers, and cuts the power again when one has begun to load its logs, and
// again when one has finished.
func cutPowerDuringRecovery(t *testing.T, c *harness.Cluster) {
	t.Helper()
	for _, message := range []string{"recovering the logs", "opened the logs"} {
		for _, b := range c.Brokers() {
			require.NoError(t, b.Launch())
		}
		// Recovery is over too soon for the pauses of package eventually.
		for ctx, b := testContext(t), c.Broker(1); !strings.Contains(b.LatestLog(), message); time.Sleep(200 * time.Microsecond) {
			require.NoError(t, ctx.Err(), "%s has not logged %q", b, message)
		}
		require.NoError(t, c.CutPower())
	}
}

func TestPowerCutLosesNothing(t *testing.T) {
	t.Parallel()
	for brokers, writers := range map[int][]writer{
		1: {smallWriter, largeWriter, acksOneWriter},
		3: {smallWriter, largeWriter}, // with acks=1, a record may be lost to a change of leader
	} {
		t.Run(fmt.Sprint(brokers, " brokers"), func(t *testing.T) {
			t.Parallel()
			c, _ := runOnDisks(t, brokers, strictDisk)
			cutPower := func() error { return c.CutPower() }
			events := newLedger(createTopic(t, c, "events", 3))

			t.Log("cutting the power under load, and again during recovery")
			requireNothingLost := underLoad(events, cutPower, writers...)
			cutPowerDuringRecovery(t, c)
			require.NoError(t, c.Start(t.Context()))
			requireNothingLost()

			t.Log("killing the brokers, which then serve what only the page cache had, and cutting the power")
			requireNothingLost = underLoad(events, c.Kill, writers...)
			require.NoError(t, c.Start(t.Context()))
			requireNothingLost()
			require.NoError(t, c.CutPower())
			require.NoError(t, c.Start(t.Context()))
			requireNothingLost()

			t.Log("cutting the power just after topics are created")
			written := newLedger(createTopic(t, c, "written", 3))
			written.requireNothingLost()
			empty, unsynced := newLedger(createTopic(t, c, "empty", 3)), newLedger(createUnsynced(t, c, "unsynced", 3))
			require.NoError(t, c.CutPower())
			require.NoError(t, c.Start(t.Context()))
			for _, l := range []*ledger{written, empty, unsynced} {
				l.requireNothingLost()
				l.awaitIdenticalReplicas()
			}
			events.awaitIdenticalReplicas()
			eventually.NoError(t, func(context.Context) error {
				_, err := commandLine{t, c}.try("cluster", "health")
				return err
			})
		})
	}
}

func TestTwoBrokersServeEverythingIfTheThirdNeverReturnsFromAPowerCut(t *testing.T) {
	t.Parallel()
	c, _ := runOnDisks(t, 3, strictDisk)
	awaitVoters(t, c)
	events := newLedger(createTopic(t, c, "events", 3))
	gone := commandLine{t, c}.status().Controller
	requireNothingLost := underLoad(events, func() error { return c.CutPower() }, smallWriter, largeWriter)
	for _, b := range c.Brokers() {
		if b.ID != gone {
			require.NoError(t, b.Launch())
		}
	}
	requireNothingLost()
}

func TestTransactionsProcessExactlyOnceThroughPowerCuts(t *testing.T) {
	t.Parallel()
	c, _ := runOnDisks(t, 3, strictDisk)
	b := openBank(t, c)
	for _, protocol := range txnProtocols {
		startProcessor(t, c, protocol, t.Output())
	}
	for range 2 {
		require.NoError(t, b.order(600))
		b.audit(300)
		require.NoError(t, c.CutPower())
		require.NoError(t, c.Start(t.Context()))
	}
	b.audit(0)
	require.Equal(t, b.expected, b.actual)

	// A new consumer must find what the first one saw before the cuts.
	b.rewind()
	b.audit(0)
	require.Equal(t, b.expected, b.actual)
}

// This is the control for the other tests: it shows that their power cut takes what is not synced.
func TestPowerCutLosesRecordsOnlyOfATopicThatDoesNotSync(t *testing.T) {
	t.Parallel()
	c, _ := runOnDisks(t, 1, strictDisk)
	synced, unsynced := newLedger(createTopic(t, c, "synced", 1)), newLedger(createUnsynced(t, c, "unsynced", 1))
	awaitProgress, stop := unsynced.startLoad(smallWriter)
	awaitProgress()
	requireNothingLost := underLoad(synced, func() error { return c.CutPower() }, smallWriter)
	stop()
	require.NoError(t, c.Start(t.Context()))
	requireNothingLost()
	require.NotEmpty(t, unsynced.audit())
}

// A topic that does not sync may lose records, but as in Kafka it must come back by itself.
func TestUnsyncedTopicNeedsNoOperatorAfterAPowerCutThatFollowsAnElection(t *testing.T) {
	t.Parallel()
	c, _ := runOnDisks(t, 3, strictDisk)
	unsynced := newLedger(createUnsynced(t, c, "unsynced", 3))
	unsynced.requireNothingLost()
	require.NoError(t, c.Stop())
	require.NoError(t, c.Start(t.Context()))
	for range 2 {
		unsynced.audit()
		require.NoError(t, c.CutPower())
		require.NoError(t, c.Start(t.Context()))
	}
	unsynced.audit()
}

// Linux keeps the pages of a failed sync in the page cache, marked as written. A restart that trusted them would
// leave a hole, which shows only once the cache is gone.
func TestFailedSyncLeavesNoHole(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]struct {
		files  string
		writer writer
	}{
		"segment under small batches": {"events-0/*.log", writer{30 << 10, time.Millisecond, smallWriter.acks}},
		"segment under large batches": {"events-0/*.log", largeWriter},
		"journal":                     {"__journal/*.journal", smallWriter},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, disks := runOnDisks(t, 1, harness.DiskOptions{Bytes: 128 << 20, MountOptions: strictDisk.MountOptions})
			b, events := c.Broker(1), newLedger(createTopic(t, c, "events", 1))
			events.requireNothingLost()
			files, err := filepath.Glob(filepath.Join(b.DataDir, failure.files))
			require.NoError(t, err)
			require.NotEmpty(t, files)
			repair, err := disks[0].FailWrites(files...)
			require.NoError(t, err)

			_, stop := events.startLoad(failure.writer)
			awaitLog(t, b, "a log directory has failed")
			stop()
			require.NoError(t, b.Kill())
			_, err = b.WaitExit(t.Context()) // it may have ended by itself
			require.NoError(t, errors.Join(err, repair()))

			require.NoError(t, b.Start(t.Context()))
			events.requireNothingLost()
			require.NoError(t, b.Stop())
			require.NoError(t, disks[0].Remount())
			require.NoError(t, b.Start(t.Context()))
			events.requireNothingLost()
		})
	}
}
