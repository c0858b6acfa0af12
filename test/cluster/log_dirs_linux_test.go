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
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// addSecondDisk gives a broker a second log directory, which is the mount point of a disk of its own.
func addSecondDisk(t *testing.T, c *harness.Cluster, b *harness.Broker) *harness.Disk {
	disk := harness.MountDisk(t, c, b.DataDir+"-second", harness.DiskOptions{})
	b.MoreDataDirs = []string{disk.Dir}
	return disk
}

func awaitHealthy(t *testing.T, c *harness.Cluster) {
	t.Helper()
	eventually.NoError(t, func(context.Context) error {
		if printed, err := (commandLine{t, c}).try("cluster", "health"); err != nil {
			return errors.Join(err, fmt.Errorf("health says %s", printed))
		}
		return nil
	})
}

func TestAFailedDiskCostsOnlyItsOwnReplicasAndAReplacementFillsAgain(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{})
	b, cli := c.Broker(1), commandLine{t, c}
	disk := addSecondDisk(t, c, b)
	require.NoError(t, c.Start(t.Context()))
	orders := createOnAll(t, c, "orders", 6)
	traffic := orders.startTraffic()
	traffic.awaitProgress()
	onDisk := map[int32]bool{}
	for partition := range orders.partitions {
		_, err := os.Stat(filepath.Join(disk.Dir, fmt.Sprint("orders-", partition)))
		onDisk[partition] = err == nil
	}
	onlyItsReplicasAreOffline := func(p kadm.PartitionDetail) bool {
		return p.Leader > 0 && slices.Contains(p.OfflineReplicas, b.ID) == onDisk[p.Partition] && slices.Contains(p.ISR, b.ID) != onDisk[p.Partition]
	}

	require.NoError(t, disk.Fail())
	cli.awaitProblem(disk.Dir + " of broker 1 has failed")
	orders.awaitPartitions("only the disk's replicas are offline", onlyItsReplicasAreOffline)
	traffic.awaitProgress()

	require.NoError(t, b.Restart(t.Context()), "the broker stops cleanly, and starts on the dead disk")
	require.NotContains(t, b.LatestLog(), "unclean stop")
	cli.awaitProblem(disk.Dir + " of broker 1 has failed")

	require.NoError(t, b.Stop())
	require.NoError(t, disk.Unmount())
	require.NoError(t, b.Start(t.Context()))
	cli.awaitProblem("its file system is not mounted at " + disk.Dir)
	orders.awaitPartitions("only the disk's replicas are offline", onlyItsReplicasAreOffline)
	written, err := os.ReadDir(disk.Dir)
	require.NoError(t, err)
	require.Empty(t, written)

	harness.MountDisk(t, c, disk.Dir, harness.DiskOptions{})
	require.NoError(t, b.Restart(t.Context()))
	awaitHealthy(t, c)
	traffic.awaitProgress()
	traffic.stopAndCheck()
	orders.awaitPartitions("every replica is in sync", func(p kadm.PartitionDetail) bool { return len(p.ISR) == 3 })
	refilled, err := filepath.Glob(filepath.Join(disk.Dir, "orders-*"))
	require.NoError(t, err)
	require.Len(t, refilled, 3)
}

func TestAFailedDiskCanBeUnmountedUnderItsBrokerAndComesBackWhole(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Brokers: 1})
	b := c.Broker(1)
	disk := addSecondDisk(t, c, b)
	require.NoError(t, b.Start(t.Context()))
	orders := createOnAll(t, c, "orders", 2)
	orders.write(0, 100)

	require.NoError(t, disk.Fail())
	commandLine{t, c}.awaitProblem(disk.Dir + " of broker 1 has failed")
	require.NoError(t, disk.Remount())
	require.NoError(t, b.Restart(t.Context()))
	awaitHealthy(t, c)
	orders.requireHolds(100)
}

func TestTheCommandThatHealthNamesGivesAMissingDirectoryUp(t *testing.T) {
	t.Parallel()
	c := harness.Prepare(t, harness.Options{Brokers: 1})
	b := c.Broker(1)
	second := b.DataDir + "-second"
	b.MoreDataDirs = []string{second}
	require.NoError(t, b.Start(t.Context()))
	require.NoError(t, b.Stop())
	require.NoError(t, os.RemoveAll(second))
	require.NoError(t, b.Start(t.Context()))

	command := []string{"log", "forget-dir", second, "--data-dir", b.DataDir}
	commandLine{t, c}.awaitProblem("ikada " + strings.Join(command, " "))
	printed, err := ikadaCommand(t, command...).CombinedOutput()
	require.NoError(t, err, "%s", printed)
	require.NoError(t, b.Restart(t.Context()))
	awaitHealthy(t, c)
}
