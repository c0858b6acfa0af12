package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// waitLimit bounds every wait for something that should happen.
const waitLimit = time.Minute

var key = metadata.TopicIDPartition{Topic: metadata.TopicID{1}}

// tester is a test or one run of a property.
type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

// testCluster is a unit-test fixture: the ReplicaManagers of the brokers 1 to 3, with real logs and
// sockets, replicating one partition. The test is their controller. It starts no broker, and should
// stay this small: tests of whole brokers use broker/brokertest, and random faults belong in the
// simulation.
type testCluster struct {
	t        tester
	settings *config.Settings
	nodes    [4]*node

	mu    sync.Mutex
	image *metadata.Image
	lost  []int32 // the brokers that reported their log, in order
}

// node is one broker of a testCluster. It is also that broker's Cluster and Controller.
type node struct {
	*testCluster
	id       int32
	dir      string
	logs     *storage.LogManager
	manager  *ReplicaManager
	listener net.Listener
	serving  sync.WaitGroup
	logCore  zapcore.Core // gets the log of the next start, unless it is nil

	view atomic.Pointer[metadata.Image]
	// A node learns no metadata while missesMetadata is set, and cannot dial while disconnected is.
	missesMetadata, disconnected atomic.Bool
	contact                      atomic.Pointer[time.Time]
	// Guarded by world.mu.
	running bool
	dialled []net.Conn
}

func newTestCluster(t tester, overrides map[string]string, settings map[string]string) *testCluster {
	c := &testCluster{t: t, image: metadata.NewImage()}
	var err error
	c.settings, err = config.Load(config.Sources{Overrides: settings})
	require.NoError(t, err)
	c.commit(
		metadata.Record{Topic: &metadata.Topic{ID: key.Topic, Name: "t", PartitionCount: 1}},
		metadata.Record{Partition: &metadata.Partition{Key: key, Replicas: []int32{1, 2, 3}, Leader: metadata.NoBroker, MinISR: 2}},
		metadata.Record{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: "t"}, Values: overrides}})
	for id := int32(1); id <= 3; id++ {
		n := &node{testCluster: c, id: id}
		n.dir, err = os.MkdirTemp("", "replication")
		require.NoError(t, err)
		t.Cleanup(func() { n.stop(); _ = os.RemoveAll(n.dir) })
		c.nodes[id] = n
	}
	for _, n := range c.nodes[1:] {
		n.start()
	}
	c.elect(1, 1, 2, 3)
	return c
}

func (n *node) start() {
	var err error
	n.logs, err = storage.Open(storage.Options{
		Dirs: []string{n.dir}, FS: vfs.OS{}, Rand: env.SeededRand(0), Logger: zap.NewNop(), CleanerBackoff: 5 * time.Millisecond,
		OnFailure:    func(_ *storage.LogDir, err error) { n.t.Errorf("disk: %v", err) },
		OnCorruption: func(log *storage.Log) { n.manager.OnCorruption(log) },
	})
	require.NoError(n.t, err)
	n.listener, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	n.mu.Lock()
	self := &metadata.Broker{ID: n.id, Node: metadata.NodeID(n.listener.Addr().String()), Epoch: int64(n.image.Version()), State: metadata.Live}
	name := peer.ReplicationV1 // Broker 2 leads with the older stream, so that the tests use both.
	if n.id != 2 {
		self.MaxLevel, name = version.MaxLevel, peer.ReplicationV2
	}
	n.commit(metadata.Record{Broker: self})
	n.mu.Unlock()
	require.NoError(n.t, n.logs.Start())
	manager, err := Start(n.t.Context(), Options{
		Self: self, Logs: n.logs, Cluster: n, Controller: n, Settings: n.settings, Logger: zap.New(n.logCore), SoundBatches: n.soundBatches,
		DynamicSettings: func(*metadata.Image) *config.Settings { return n.settings },
	})
	require.NoError(n.t, err)
	n.mu.Lock()
	n.manager, n.running = manager, true
	n.commit()
	n.mu.Unlock()
	n.serving.Go(func() {
		for conn, err := n.listener.Accept(); err == nil; conn, err = n.listener.Accept() {
			n.serving.Go(func() { manager.ServeFollower(conn, name) })
		}
	})
}

func (n *node) stop() {
	n.mu.Lock()
	running := n.running
	n.running = false
	n.mu.Unlock()
	if running {
		_ = n.listener.Close()
		n.manager.Close()
		n.serving.Wait()
		require.NoError(n.t, n.logs.Close(n.manager.self.BrokerEpoch))
	}
}

// commit changes the metadata, and waits for the running nodes to apply it. Once any node runs, the
// caller holds c.mu.
func (c *testCluster) commit(records ...metadata.Record) {
	c.image, _ = c.image.Apply(c.image.Version()+1, records)
	for _, n := range c.nodes[1:] {
		if n == nil || n.missesMetadata.Load() {
			continue
		}
		n.view.Store(c.image)
		if n.running {
			n.manager.Apply(c.image, metadata.Delta{All: true})
			err := n.manager.AwaitApplied(context.Background(), c.image.Version())
			if replaced := c.image.Broker(n.id).Epoch != n.manager.self.BrokerEpoch; replaced {
				require.ErrorContains(c.t, err, "another process has taken over")
			} else {
				require.NoError(c.t, err)
			}
		}
	}
}

func (c *testCluster) change(edit func(*metadata.Partition)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := *c.image.Partition(key)
	edit(&p)
	p.PartitionEpoch++
	c.commit(metadata.Record{Partition: &p})
}

func (c *testCluster) elect(leader int32, inSync ...int32) {
	c.change(func(p *metadata.Partition) { p.Leader, p.LeaderEpoch, p.ISR = leader, p.LeaderEpoch+1, inSync })
}

func (c *testCluster) partition() *metadata.Partition {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.image.Partition(key)
}

// disconnect cuts the brokers off from their leader until reconnect.
func (c *testCluster) disconnect(brokers ...int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range brokers {
		n := c.nodes[id]
		n.disconnected.Store(true)
		for _, conn := range n.dialled {
			_ = conn.Close()
		}
		n.dialled = nil
	}
}

func (c *testCluster) reconnect() {
	for _, n := range c.nodes[1:] {
		n.disconnected.Store(false)
		n.missesMetadata.Store(false)
	}
	c.change(func(*metadata.Partition) {})
}

func (n *node) Image() *metadata.Image { return n.view.Load() }

func (n *node) ControllerContact() time.Time {
	if last := n.contact.Load(); last != nil {
		return *last
	}
	return time.Now()
}

func (n *node) MetadataCurrentAt() time.Time { return n.ControllerContact() }

func (n *node) Dial(ctx context.Context, address metadata.NodeID, _ peer.Stream) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.disconnected.Load() {
		return nil, errors.New("cut off")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", string(address))
	if err == nil {
		n.dialled = append(n.dialled, conn)
	}
	return conn, err
}

func (n *node) AlterPartition(_ context.Context, _ int32, _ int64, changes []metadata.ISRChange) error {
	n.change(func(p *metadata.Partition) {
		if change := changes[0]; change.PartitionEpoch == p.PartitionEpoch {
			p.ISR = nil
			for _, member := range change.Members {
				p.ISR = append(p.ISR, member.Broker)
			}
		}
	})
	return nil
}

func (n *node) ReportLogDirs(context.Context, int32, int64, metadata.LogDirReport) error { return nil }

func (n *node) ReportLost(context.Context, int32, int64, []metadata.TopicIDPartition) error {
	n.change(func(p *metadata.Partition) {
		n.lost = append(n.lost, n.id)
		p.ISR = slices.DeleteFunc(slices.Clone(p.ISR), func(id int32) bool { return id == n.id })
		if p.LeaderEpoch++; p.Leader == n.id {
			p.Leader = append(slices.Clone(p.ISR), metadata.NoBroker)[0]
		}
	})
	return nil
}

func (n *node) ConfirmDeleted(context.Context, int32, int64, []metadata.TopicID) error {
	return errors.New("no topic was deleted")
}

func (n *node) log() *storage.Log { return n.manager.Partition(key).log }

func (n *node) leader() *Leader {
	leader, err := n.manager.Leader(n.t.Context(), key, -1)
	require.NoError(n.t, err)
	return leader
}

func record(key, value string) batch.Batch {
	r := batch.Record{Timestamp: time.Now().UnixMilli(), Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	return batch.Build([]batch.Record{r})
}

func (n *node) append(b batch.Batch) storage.AppendInfo {
	var burst AppendBurst
	defer burst.Flush()
	appended, err := burst.Append(n.leader(), b, AckLeader)
	require.NoError(n.t, err)
	return appended
}

// write appends a record for each key, and does not wait for replicas.
func (n *node) write(keys ...string) (end int64) {
	for _, key := range keys {
		end = n.append(record(key, "v")).EndOffset
	}
	return end
}

func (n *node) await(end int64) error {
	ctx, cancel := context.WithTimeout(n.t.Context(), waitLimit)
	defer cancel()
	return n.leader().Await(ctx, end, AckAll)
}

// keys lists what the log holds as key@offset.
func (n *node) keys() (keys []string) {
	log := n.log()
	for offset := log.LogStartOffset(); offset < log.LogEndOffset(); {
		records, err := log.Read(offset, log.LogEndOffset(), 1<<20, true)
		if err != nil || records.Len() == 0 {
			break // the log is changing, and the caller looks again
		}
		data := make([]byte, records.Len())
		err = records.ReadInto(data)
		records.Release()
		for b, rest, cut := batch.Next(data); err == nil && cut == nil; b, rest, cut = batch.Next(rest) {
			err = b.Walk(func(r batch.Record) bool {
				keys = append(keys, fmt.Sprintf("%s@%d", r.Key, r.Offset))
				return true
			})
		}
		offset = records.Next()
	}
	return keys
}

func (c *testCluster) eventually(what string, holds func() bool) {
	for deadline := time.Now().Add(waitLimit); !holds(); time.Sleep(time.Millisecond) {
		require.True(c.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// settle waits until all are in sync, and returns the log that they then share.
func (c *testCluster) settle() []string {
	c.reconnect()
	c.eventually("all replicas are in sync", func() bool { return len(c.partition().ISR) == 3 })
	leader := c.nodes[c.partition().Leader]
	require.NoError(c.t, leader.await(leader.log().LogEndOffset()))
	for _, n := range c.nodes[1:] {
		c.eventually("a follower has the leader's log", func() bool { return slices.Equal(n.keys(), leader.keys()) })
	}
	return leader.keys()
}

func (c *testCluster) reports() []int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.lost)
}
