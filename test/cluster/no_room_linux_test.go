package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// runOnSmallDisks starts brokers that each have an ext4 file system of their own.
func runOnSmallDisks(t *testing.T, brokers int, options harness.DiskOptions) (c *harness.Cluster, disks []*harness.Disk) {
	t.Helper()
	c = harness.Prepare(t, harness.Options{Brokers: brokers})
	for _, b := range c.Brokers() {
		disks = append(disks, harness.MountDisk(t, c, b.DataDir, options))
	}
	require.NoError(t, c.Start(testContext(t)))
	return c, disks
}

func (cli commandLine) awaitNoProblem() {
	cli.t.Helper()
	eventually.NoError(cli.t, func(context.Context) error {
		if printed, err := cli.try("cluster", "health"); err != nil {
			return fmt.Errorf("health says %s", printed)
		}
		return nil
	})
}

func TestATopicWithMorePartitionsThanThereAreInodesCostsOnlyItself(t *testing.T) {
	t.Parallel()
	c, _ := runOnSmallDisks(t, 3, harness.DiskOptions{Inodes: 1024})
	cli, kept := commandLine{t, c}, createTopic(t, c, "kept", 1)
	wide := createTopic(t, c, "wide", 400)
	cli.awaitProblem("too few free inodes for another partition")
	kept.write(0, 10)

	require.NoError(t, errors.Join(c.Broker(1).Stop(), c.Kill()))
	require.NoError(t, c.Start(testContext(t)))
	cli.awaitProblem("too few free inodes for another partition")
	kept.write(10, 20)

	waiting := createTopic(t, c, "waiting", 1)
	produce := ikadaCommand(t, "produce", wide.name, "--partition", "399", "--timeout", "1s", "-b", c.Bootstrap())
	produce.Stdin = strings.NewReader("record\n")
	printed, _ := produce.CombinedOutput()
	require.Contains(t, string(printed), "too few free inodes for another partition")
	_, err := wide.admin.DeleteTopic(testContext(t), wide.name)
	require.NoError(t, err)
	waiting.write(0, 10)
	cli.awaitNoProblem()
	kept.requireHolds(20)
}

func TestATopicIsRefusedWhileTheDisksAreAtTheirReserve(t *testing.T) {
	t.Parallel()
	c, disks := runOnSmallDisks(t, 1, harness.DiskOptions{Bytes: diskBytes})
	require.NoError(t, disks[0].Fill(diskBytes/6))
	cli := commandLine{t, c}
	cli.awaitProblem("is full")
	_, err := cli.try("topic", "create", "wide", "-p", "3000")
	require.ErrorContains(t, err, "broker 1 has no room for another partition: its log directory "+c.Broker(1).DataDir+" is full")
}

func TestABrokerStartsOnAWhollyFullDiskAndDeletesATopic(t *testing.T) {
	t.Parallel()
	c, disks := runOnSmallDisks(t, 1, harness.DiskOptions{Bytes: diskBytes, Inodes: 1024})
	b, kept, filler := c.Broker(1), createTopic(t, c, "kept", 1), createTopic(t, c, "filler", 20)
	kept.write(0, 10)
	filler.write(0, 10)
	require.NoError(t, b.Kill())
	require.NoError(t, disks[0].Fill(0))
	var err error
	for i := 0; err == nil; i++ {
		err = os.WriteFile(filepath.Join(b.DataDir, "lost+found", fmt.Sprint(i)), nil, 0o600)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	takeRootsBlocks(t, filepath.Join(b.DataDir, "lost+found", "0"))

	require.NoError(t, b.Start(testContext(t)))
	kept.requireHolds(10)
	_, err = filler.admin.DeleteTopic(testContext(t), filler.name)
	require.NoError(t, err)
	eventually.True(t, "the topic's files are gone", func() bool {
		left, err := filepath.Glob(filepath.Join(b.DataDir, "filler-*"))
		return err == nil && len(left) == 0
	})
	require.NoError(t, b.Stop())
}

// takeRootsBlocks extends a file until even root, which may use more than others, can write no more.
func takeRootsBlocks(t *testing.T, path string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	for written := 0; err == nil && written < diskBytes; written += 1024 {
		_, err = file.Write(make([]byte, 1024))
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
}

func TestAFloodOfMetadataIsRefusedBeforeItFillsTheDisk(t *testing.T) {
	t.Parallel()
	c, _ := runOnSmallDisks(t, 1, harness.DiskOptions{Bytes: diskBytes})
	kept := createTopic(t, c, "kept", 1)
	alter := func(key, value string) error {
		results, err := kept.admin.AlterTopicConfigs(testContext(t), []kadm.AlterConfig{{Name: key, Value: &value}}, kept.name)
		if err == nil && results[0].Err != nil {
			err = fmt.Errorf("%w: %s", results[0].Err, results[0].ErrMessage)
		}
		return err
	}
	var replicas strings.Builder
	for partition := range 2000 {
		fmt.Fprint(&replicas, partition, ":1000000,")
	}
	var err error
	for round := 0; err == nil && round < 2000; round++ {
		err = alter("leader.replication.throttled.replicas", fmt.Sprint(&replicas, round, ":1"))
	}
	require.ErrorIs(t, err, kerr.KafkaStorageError)
	require.ErrorContains(t, err, "metadata on broker 1 has no room for this change")
	require.NoError(t, alter("leader.replication.throttled.replicas", ""))
	_, err = kept.admin.DeleteTopic(testContext(t), kept.name)
	require.NoError(t, err)
	require.NoError(t, c.Broker(1).Restart(testContext(t)))
}
