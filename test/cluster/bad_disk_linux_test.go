package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// requireShortStall checks how long one bad disk of three has held up a write. With the race detector that
// would measure the machine, so the bound is then left to package broker's test on a simulated clock.
func requireShortStall(t *testing.T, stall time.Duration) {
	t.Helper()
	t.Log("the longest write took", stall)
	if !harness.RaceDetector {
		require.Less(t, stall, 5*time.Second)
	}
}

// startOnDisks starts three brokers, each with a file system of its own. No leader drops a follower for its lag
// before the test times out, so writes go on only if the brokers act on the state of a disk.
func startOnDisks(t *testing.T) (*harness.Cluster, map[*harness.Broker]*harness.Disk) {
	c := harness.Prepare(t, harness.Options{Brokers: 3, Settings: map[string]string{"replica.lag.time.max.ms": "3600000"}})
	disks := map[*harness.Broker]*harness.Disk{}
	for _, b := range c.Brokers() {
		disks[b] = harness.MountDisk(t, c, b.DataDir, harness.DiskOptions{})
	}
	require.NoError(t, c.Start(t.Context()))
	return c, disks
}

// rowWriter returns a function that writes the next record of every partition, and tells how long that took.
func rowWriter(tp *topic, options ...kgo.Opt) (writeRow func() time.Duration, rows *int64) {
	// The client has its default back-offs and timeouts, because they are part of the time that users see.
	producer, err := kgo.NewClient(append(options, kgo.SeedBrokers(tp.cluster.Addrs()...), kgo.DefaultProduceTopic(tp.name), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(tp.t, err)
	tp.t.Cleanup(producer.Close)
	rows = new(int64)
	return func() time.Duration {
		began := time.Now()
		for _, result := range producer.ProduceSync(testContext(tp.t), tp.row(*rows)...) {
			require.NoError(tp.t, result.Err)
			require.NoError(tp.t, checkPlace(result.Record))
		}
		*rows++
		return time.Since(began)
	}, rows
}

// The bad broker leads a third of the partitions and follows the others.
func TestWritesGoOnPastOneBadDisk(t *testing.T) {
	t.Parallel()
	fill := func(d *harness.Disk) error { return d.Fill(0) }
	for name, fault := range map[string]struct {
		begin, end func(*harness.Disk) error
		state      string
		controller bool
	}{
		"full controller": {fill, (*harness.Disk).Free, "full", true},
		"hung controller": {(*harness.Disk).Freeze, (*harness.Disk).Thaw, "slow", true},
		"hung follower":   {(*harness.Disk).Freeze, (*harness.Disk).Thaw, "slow", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, disks := startOnDisks(t)
			tp, cli := createOnAll(t, c, "orders", 6), commandLine{t, c}
			writeRow, rows := rowWriter(tp)
			writeRow()
			bad := c.Broker(cli.status().Controller)
			if !fault.controller {
				bad = c.Broker(bad.ID%3 + 1)
			}

			require.NoError(t, fault.begin(disks[bad]))
			var stall time.Duration
			for range 20 {
				stall = max(stall, writeRow())
			}
			requireShortStall(t, stall)
			cli.awaitProblem(fmt.Sprintf("the log directory %s of broker %d is %s", bad.DataDir, bad.ID, fault.state))
			tp.awaitPartitions("do without the bad disk", func(p kadm.PartitionDetail) bool { return !slices.Contains(p.ISR, bad.ID) })
			requireShortStall(t, writeRow())

			require.NoError(t, fault.end(disks[bad]))
			tp.awaitIdenticalReplicas()
			tp.requireHolds(*rows)
			cli.run("cluster", "health", "--wait")
		})
	}
}

func TestABrokerWhoseDiskHangsHandsOverOnSIGTERMAndStartsAgain(t *testing.T) {
	t.Parallel()
	c, disks := startOnDisks(t)
	tp := createOnAll(t, c, "orders", 3)
	// A stopped broker cannot name its successor, and a client that is new would not ask the others for five seconds.
	writeRow, rows := rowWriter(tp, kgo.MetadataMinAge(250*time.Millisecond))
	writeRow()
	bad := c.Broker(commandLine{t, c}.status().Controller)

	require.NoError(t, disks[bad].Freeze())
	stopped := make(chan error, 1)
	go func() { stopped <- bad.Stop() }()
	requireShortStall(t, writeRow())
	awaitLog(t, bad, "has stopped without closing its logs")
	require.NotContains(t, bad.Log(), "stopping without a controlled shutdown")

	require.NoError(t, disks[bad].Thaw())
	require.ErrorContains(t, <-stopped, "stopped badly")
	require.NoError(t, bad.Start(t.Context()))
	tp.awaitIdenticalReplicas()
	tp.requireHolds(*rows)
}

func TestConsumeNamesAHungDisk(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Brokers: 1})
	b := c.Broker(1)
	disk := harness.MountDisk(t, c, b.DataDir, harness.DiskOptions{})
	require.NoError(t, c.Start(t.Context()))
	createTopic(t, c, "orders", 1).write(0, 1)
	require.NoError(t, disk.Freeze())
	defer func() { require.NoError(t, disk.Thaw()) }()
	produce := ikadaCommand(t, "produce", "orders", "-b", c.Bootstrap(), "--timeout", "1s")
	produce.Stdin = strings.NewReader("stuck\n")
	require.Error(t, produce.Run())
	commandLine{t, c}.awaitProblem("is slow")

	output, err := ikadaCommand(t, "consume", "orders", "-b", c.Bootstrap(), "--timeout", "2s").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), fmt.Sprintf("the disk of broker 1 that holds %s is reported as slow", b.DataDir))
}

func TestProduceNamesAFullDisk(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Brokers: 1})
	b := c.Broker(1)
	disk := harness.MountDisk(t, c, b.DataDir, harness.DiskOptions{})
	require.NoError(t, c.Start(t.Context()))
	tp := createTopic(t, c, "orders", 1)
	tp.write(0, 1)
	require.NoError(t, disk.Fill(0))
	commandLine{t, c}.awaitProblem("is full")

	produce := ikadaCommand(t, "produce", "orders", "-b", c.Bootstrap(), "--timeout", "2s")
	produce.Stdin = strings.NewReader("hello\n")
	output, err := produce.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), fmt.Sprintf("the disk of broker 1 that holds %s is reported as full", b.DataDir))
	require.NotContains(t, string(output), "no leader")
	output, err = ikadaCommand(t, "consume", "orders", "--group", "audit", "-b", c.Bootstrap(), "--timeout", "2s").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), fmt.Sprintf("the disk of broker 1 that holds %s is reported as full", b.DataDir))
	tp.requireHolds(1)

	require.NoError(t, disk.Free())
	tp.write(1, 2)
}
