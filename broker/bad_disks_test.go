package broker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// These tests run whole brokers on disks in memory, which they fill, slow down or hang.

// faultyDisk is a broker's file system, which can claim to be full.
type faultyDisk struct {
	*memfs.FS
	// spent means that another program has taken most of the reserve too.
	full, spent atomic.Bool
}

func (d *faultyDisk) Space(dir string) (vfs.Space, error) {
	space, err := d.FS.Space(dir)
	if d.full.Load() {
		space.Usable = 48 << 20 // The reserve is 64 MiB, of which internal topics may use half.
	}
	if d.spent.Load() {
		space.Usable = 16 << 20
	}
	return space, err
}

type diskCluster struct {
	t *testing.T
	// ctx ends before a leader would drop a follower for its lag, so only a report of a disk can do that.
	ctx       context.Context
	disks     map[int32]*faultyDisk
	configs   []Config
	brokers   []*Broker
	addresses []string
	client    *kgo.Client
	admin     *kadm.Client
}

const diskTestPartitions = 6

// startDiskCluster starts three brokers with the topic orders, and writes to each of its partitions.
func startDiskCluster(t *testing.T, settings ...string) *diskCluster {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := &diskCluster{t: t, ctx: ctx, disks: map[int32]*faultyDisk{}}
	var seeds []string
	for range 3 {
		block, err := testport.Reserve()
		require.NoError(t, err)
		t.Cleanup(func() { _ = block.Release() })
		seeds = append(seeds, block.Addr(0))
	}
	for i, seed := range seeds {
		id := int32(i + 1)
		c.disks[id] = &faultyDisk{FS: memfs.New(1 << 30)}
		config := Config{Logger: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)).Named(fmt.Sprint(id)), Settings: map[string]string{
			"broker.id": fmt.Sprint(id), "log.dirs": "/a", "listeners": "127.0.0.1:0", "http.listen": "off", "cluster.listen": seed,
			"cluster.join": strings.Join(seeds, ","), "replica.lag.time.max.ms": "600000", "offsets.topic.num.partitions": "3",
		}}
		for pair := range slices.Chunk(settings, 2) {
			config.Settings[pair[0]] = pair[1]
		}
		c.configs = append(c.configs, config)
	}
	c.start(0)
	_, err := c.admin.CreateTopic(ctx, diskTestPartitions, 3, nil, "orders")
	require.NoError(t, err)
	c.write()
	return c
}

// start runs a broker on each disk, and connects to them. Each start needs a seed of its own.
func (c *diskCluster) start(seed uint64) {
	t := c.t
	c.brokers, c.addresses = nil, nil
	for i, config := range c.configs {
		id := int32(i + 1)
		b, err := startOn(env.Env{FS: c.disks[id], Network: env.TCP{}, Rand: env.SeededRand(seed<<8 + uint64(id))}, raftfsm.MemoryBackend(), config)
		require.NoError(t, err)
		t.Cleanup(b.Kill)
		c.brokers, c.addresses = append(c.brokers, b), append(c.addresses, b.Addr())
	}
	for _, b := range c.brokers {
		require.NoError(t, b.WaitReady(c.ctx))
	}
	var err error
	// The timeouts outlast the test, so only the brokers can free a request that is stuck.
	c.client, err = kgo.NewClient(append(admin.ClientOptions(),
		kgo.SeedBrokers(c.addresses...), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProduceRequestTimeout(2*time.Minute), kgo.RequestTimeoutOverhead(2*time.Minute), kgo.MetadataMinAge(50*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(c.client.Close)
	c.admin = kadm.NewClient(c.client)
}

func (c *diskCluster) write() {
	c.t.Helper()
	var records []*kgo.Record
	for partition := range int32(diskTestPartitions) {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte("order")})
	}
	require.NoError(c.t, c.client.ProduceSync(c.ctx, records...).FirstErr())
}

// delay holds up the operations of a broker below a path, until the test ends or end is called.
func (c *diskCluster) delay(id int32, path string, length time.Duration, ops ...memfs.Op) (end func()) {
	ended := make(chan struct{})
	c.disks[id].SetHook(func(op memfs.Op, at string) error {
		if slices.Contains(ops, op) && strings.HasPrefix(at, path) {
			select {
			case <-time.After(length):
			case <-ended:
			}
		}
		return nil
	})
	end = sync.OnceFunc(func() { close(ended) })
	c.t.Cleanup(end)
	return end
}

func (c *diskCluster) hang(id int32, path string) (end func()) {
	return c.delay(id, path, time.Hour, memfs.Write, memfs.Sync, memfs.SyncDir, memfs.Mkdir)
}

// partitions returns the partitions of orders as one broker has them.
func (c *diskCluster) partitions(id int32) kmsg.MetadataResponseTopic {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: new("orders")}}
	response, err := request.RequestWith(c.ctx, c.client.Broker(int(id)))
	if err != nil {
		return kmsg.MetadataResponseTopic{}
	}
	return response.Topics[0]
}

// awaitInSync waits until a broker itself says that it is in the ISR of count partitions.
func (c *diskCluster) awaitInSync(id int32, count int) {
	c.t.Helper()
	eventually.NoError(c.t, func(context.Context) error {
		partitions := c.partitions(id).Partitions
		inSync := slices.DeleteFunc(slices.Clone(partitions), func(p kmsg.MetadataResponseTopicPartition) bool { return !slices.Contains(p.ISR, id) })
		if len(partitions) != diskTestPartitions || len(inSync) != count {
			return fmt.Errorf("broker %d has the partitions %v", id, partitions)
		}
		return nil
	})
}

func (c *diskCluster) status() admin.Status {
	status, err := admin.NewClient(c.client).QuickStatus(c.ctx)
	require.NoError(c.t, err)
	return status
}

func (c *diskCluster) awaitProblem(text string) {
	c.t.Helper()
	eventually.NoError(c.t, func(context.Context) error {
		if problems := fmt.Sprint(c.status().Problems()); !strings.Contains(problems, text) {
			return fmt.Errorf("the problems are %s", problems)
		}
		return nil
	})
}

// commitThroughEveryCoordinator commits an offset for a group in each partition of the offsets topic.
func (c *diskCluster) commitThroughEveryCoordinator() {
	c.t.Helper()
	offsets := kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, LeaderEpoch: -1}}}
	for _, group := range []string{"a", "b", "c"} {
		eventually.NoError(c.t, func(context.Context) error { return c.admin.CommitAllOffsets(c.ctx, group, offsets) })
	}
}

func TestAControllerWhoseDiskHangsOrIsSlowGivesWayAndComesBack(t *testing.T) {
	for name, fault := range map[string]func(*diskCluster, int32) func(){
		"hung": func(c *diskCluster, id int32) func() { return c.hang(id, "/a") },
		"slow": func(c *diskCluster, id int32) func() { return c.delay(id, "/a", time.Second, memfs.Sync) },
	} {
		t.Run(name, func(t *testing.T) {
			c := startDiskCluster(t)
			c.commitThroughEveryCoordinator()
			bad := c.status().Controller
			end := fault(c, bad)
			var clients sync.WaitGroup
			clients.Go(c.commitThroughEveryCoordinator)
			c.write()
			clients.Wait()
			c.awaitInSync(bad, 0)
			c.awaitProblem(fmt.Sprintf("the log directory /a of broker %d is slow", bad))
			require.NotEqual(t, bad, c.status().Controller)

			_, err := c.admin.CreateTopic(c.ctx, 3, 3, nil, "later")
			require.NoError(t, err)
			for partition := range int32(3) {
				require.NoError(t, c.client.ProduceSync(c.ctx, &kgo.Record{Topic: "later", Partition: partition}).FirstErr())
			}
			c.write()
			end()
			c.awaitInSync(bad, diskTestPartitions)
			c.write()
		})
	}
}

func TestAHungDirectoryCostsOnlyItsOwnReplicas(t *testing.T) {
	for _, dir := range []string{"/a", "/b"} { // The first also has the metadata store.
		t.Run(dir[1:], func(t *testing.T) {
			c := startDiskCluster(t, "log.dirs", "/a,/b")
			end := c.hang(1, dir)
			c.write()
			c.awaitInSync(1, diskTestPartitions/2)
			c.write()
			end()
			c.awaitInSync(1, diskTestPartitions)
			c.write()
		})
	}
}

func TestAHungMetadataDirectoryIsNamedAndCostsNoReplica(t *testing.T) {
	c := startDiskCluster(t, "metadata.log.dir", "/m")
	bad := c.status().Controller
	c.hang(bad, "/m")
	_, err := c.admin.CreateTopic(c.ctx, 1, 3, nil, "later")
	require.NoError(t, err)
	c.awaitProblem(fmt.Sprintf("of broker %d is slow", bad))
	require.NoError(t, c.client.ProduceSync(c.ctx, &kgo.Record{Topic: "later"}).FirstErr())
	c.awaitInSync(bad, diskTestPartitions)
}

func TestALongPollOnAHungDiskIsAnsweredAndNotCutOff(t *testing.T) {
	c := startDiskCluster(t)
	topic := c.partitions(1)
	leader, partition := topic.Partitions[0].Leader, kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = 1, 1<<20
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.SessionEpoch = 600_000, 1, -1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: "orders", TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		time.Sleep(500 * time.Millisecond) // The fetch is waiting by then.
		c.hang(leader, "/a")
		c.write()
	})
	response, err := request.RequestWith(c.ctx, c.client.Broker(int(leader)))
	require.NoError(t, err)
	require.Equal(t, kerr.NotLeaderForPartition.Code, response.Topics[0].Partitions[0].ErrorCode)
}

// writeOnce sends one write to partition 0 on a broker, and does not retry it.
func (c *diskCluster) writeOnce(broker int32, acks int16) kmsg.ProduceResponseTopicPartition {
	topic := c.partitions(1)
	options := []kgo.Opt{kgo.SeedBrokers(c.addresses[broker-1])}
	if acks == 1 {
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	}
	client, err := kgo.NewClient(options...)
	require.NoError(c.t, err)
	defer client.Close()
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = acks, 10_000
	records := batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli()}})
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: "orders", TopicID: topic.TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}
	response, err := request.RequestWith(c.ctx, client.SeedBrokers()[0])
	require.NoError(c.t, err)
	return response.Topics[0].Partitions[0]
}

func TestALeaderWhoseDiskFillsSendsItsProducersOnAndLosesNothing(t *testing.T) {
	c := startDiskCluster(t)
	leader := c.partitions(1).Partitions[0].Leader
	for id := range c.disks { // The change of leader then comes well after the first refusal.
		c.delay(id, "/a/__cluster_metadata", 50*time.Millisecond, memfs.Sync)
	}
	c.disks[leader].full.Store(true)
	acknowledged, result := int64(1), c.writeOnce(leader, 1)
	for ; result.ErrorCode == 0; result = c.writeOnce(leader, 1) {
		acknowledged++
	}
	require.Equal(t, kerr.NotLeaderForPartition.Code, result.ErrorCode)
	require.NotContains(t, []int32{leader, -1}, result.CurrentLeader.LeaderID)
	written, err := c.client.ProduceSync(c.ctx, &kgo.Record{}).First()
	require.NoError(t, err)
	require.Equal(t, acknowledged, written.Offset)
}

func TestFullDisksRefuseWritesByNameAndStillAllowMakingRoom(t *testing.T) {
	c := startDiskCluster(t)
	c.commitThroughEveryCoordinator()
	c.disks[1].full.Store(true)
	c.awaitInSync(1, 0)
	c.write()

	c.disks[2].full.Store(true)
	eventually.NoError(t, func(context.Context) error {
		if partitions := c.partitions(1).Partitions; slices.ContainsFunc(partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Leader != 3 }) {
			return fmt.Errorf("the partitions are %v", partitions)
		}
		return nil
	})
	c.awaitInSync(3, diskTestPartitions)
	c.awaitProblem("the log directory /a of broker 2 is full")
	c.awaitProblem("refusing writes with acks=all, because too few replicas have room")
	refusal := c.writeOnce(3, -1)
	require.Equal(t, kerr.NotEnoughReplicas.Code, refusal.ErrorCode)
	require.Contains(t, *refusal.ErrorMessage, "the disk of broker 2 that holds /a is full")

	c.disks[3].full.Store(true)
	c.awaitProblem("the log directory /a of broker 3 is full")
	c.commitThroughEveryCoordinator()
	deleted, err := c.admin.DeleteRecords(c.ctx, kadm.Offsets{"orders": {0: {Topic: "orders", At: 1}}})
	require.NoError(t, err)
	require.NoError(t, deleted.Error())
	for _, p := range c.partitions(3).Partitions {
		require.EqualValues(t, 3, p.Leader)
		require.ElementsMatch(t, []int32{2, 3}, p.ISR)
	}

	require.Zero(t, c.status().CoordinatorsWithoutRoom)
	c.disks[2].spent.Store(true)
	c.awaitProblem("of broker 2 is full: its disk is down to its reserve of space or inodes, and has lost half of that reserve")
	c.awaitProblem("3 partitions of the internal topics refusing writes, so consumer groups and transactions there have stopped")

	for _, disk := range c.disks {
		disk.spent.Store(false)
		disk.full.Store(false)
	}
	c.write()
	c.awaitInSync(1, diskTestPartitions)
}
