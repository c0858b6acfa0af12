package cluster_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testtree"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// kafkaPartitions is what Kafka keeps for partitions, in use and on their way out.
var kafkaPartitions = map[string]string{
	"orders-0/partition.metadata":                                            "version: 0\ntopic_id: AQIDBAUGBwgJCgsMDQ4PEA",
	"orders-0/leader-epoch-checkpoint":                                       "0\n1\n0 0\n",
	"orders-0/00000000000000000000.log":                                      "records",
	"orders-0/00000000000000000000.index":                                    "\x00\x00\x00\x00\x00\x00\x00\x00",
	"orders-0/00000000000000000000.log.deleted":                              "records",
	"orders-0/partition.metadata.tmp":                                        "",
	"old-0.0123456789abcdef0123456789abcdef-delete/00000000000000000000.log": "records",
	"new-0.0123456789abcdef0123456789abcdef-future/00000000000000000000.log": "records",
}

func TestEveryCommandRefusesKafkasDirectory(t *testing.T) {
	t.Parallel()
	for mode, files := range map[string]map[string]string{
		"ZooKeeper": {"meta.properties": "version=0\nbroker.id=1\n", "recovery-point-offset-checkpoint": "0\n0\n"},
		"KRaft":     {"meta.properties": "version=1\nnode.id=1\n", "__cluster_metadata-0/00000000000000000000.log": "records"},
	} {
		root := t.TempDir()
		dir := filepath.Join(root, "kafka")
		testtree.Write(t, dir, kafkaPartitions)
		testtree.Write(t, dir, files)
		before := testtree.Describe(t, root)
		harness.RequireKafkaDirRefused(t, dir, filepath.Join(dir, "orders-0"), filepath.Join(root, "new"))
		require.Equal(t, before, testtree.Describe(t, root), mode)
	}
}

func TestABrokerLeavesAloneWhatItDidNotMake(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1})
	b, events := c.Broker(1), createTopic(t, c, "events", 1)
	events.write(0, 10)
	require.NoError(t, b.Stop())
	own := testtree.Names(t, b.DataDir)
	testtree.Write(t, b.DataDir, kafkaPartitions)
	testtree.Write(t, b.DataDir, map[string]string{"backup-2024/notes.txt": "mine", "lost+found/#12": "", "notes.tmp": "mine", "orders-1": "a file"})
	require.NoError(t, os.Mkdir(filepath.Join(b.DataDir, "empty-1"), 0o750))
	require.NoError(t, os.Symlink("nowhere", filepath.Join(b.DataDir, "orders-2")))
	require.NoError(t, os.CopyFS(filepath.Join(b.DataDir, "copy-0"), os.DirFS(b.PartitionDir("events", 0))))
	require.NoError(t, vfs.MakePrivate(filepath.Join(b.DataDir, "copy-0"))) // as the original is, and as a start makes any copy
	foreign := slices.DeleteFunc(testtree.Names(t, b.DataDir), func(name string) bool { return slices.Contains(own, name) })
	describe := func() (lines []string) {
		for _, name := range foreign {
			lines = append(lines, testtree.Describe(t, filepath.Join(b.DataDir, name))...)
		}
		return lines
	}
	before := describe()

	require.NoError(t, b.Start(t.Context()))
	orders := createTopic(t, c, "orders", 3)
	orders.write(0, 10)
	require.NoError(t, b.Restart(t.Context()))
	orders.requireHolds(10)
	events.write(10, 20)
	events.requireHolds(20)

	testtree.Write(t, b.PartitionDir("events", 0), map[string]string{"notes.txt": "mine"})
	_, err := events.admin.DeleteTopics(testContext(t), "events", "orders")
	require.NoError(t, err)
	eventually.NoError(t, func(context.Context) error {
		left := slices.Concat(testtree.Names(t, b.PartitionDir("events", 0)), testtree.Names(t, filepath.Join(b.DataDir, "__partitions")))
		if !slices.Equal(left, []string{"notes.txt"}) {
			return fmt.Errorf("the deleted topics have left %v", left)
		}
		return nil
	})
	require.Equal(t, before, describe())
}
