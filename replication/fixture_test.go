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

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

var key = metadata.TopicIDPartition{Topic: metadata.TopicID{1}}

// tester is a test or one run of a property.
type tester interface {
	require.TestingT
	Cleanup(func())
	Context() context.Context
}

// testCluster is the brokers 1 to 3, with real logs and sockets, replicating one partition. The test
// is their controller.
type testCluster struct {
	t        tester
	settings *config.Settings
	nodes    [4]*node

	mu    sync.Mutex
	image *metadata.Image
	lost  []int32 // the brokers that reported their log, in order
}

type node struct {
	*testCluster
	id       int32
	dir      string
	store    *storage.LogManager
	manager  *ReplicaManager
	listener net.Listener
	serving  sync.WaitGroup

	view atomic.Pointer[metadata.Image]
	// deaf nodes learn no metadata, and cut nodes cannot reach a leader.
	deaf, cut atomic.Bool
	contact   atomic.Pointer[time.Time]
	// Guarded by world.mu.
	running bool
	dialled []net.Conn
}

func newTestCluster(t tester, overrides map[string]string, settings map[string]string) *testCluster {
	w := &testCluster{t: t, image: metadata.NewImage()}
	var err error
	w.settings, err = config.Load(config.Sources{Overrides: settings})
	require.NoError(t, err)
	w.commit(
		metadata.Record{Topic: &metadata.Topic{ID: key.Topic, Name: "t", PartitionCount: 1}},
		metadata.Record{Partition: &metadata.Partition{Key: key, Replicas: []int32{1, 2, 3}, Leader: metadata.NoBroker, MinISR: 2}},
		metadata.Record{Config: &metadata.Config{Resource: metadata.Resource{Kind: metadata.TopicResource, Name: "t"}, Values: overrides}})
	for id := int32(1); id <= 3; id++ {
		n := &node{testCluster: w, id: id}
		n.dir, err = os.MkdirTemp("", "replication")
		require.NoError(t, err)
		t.Cleanup(func() { n.stop(); _ = os.RemoveAll(n.dir) })
		w.nodes[id] = n
	}
	for _, n := range w.nodes[1:] {
		n.start()
	}
	w.elect(1, 1, 2, 3)
	return w
}

func (n *node) start() {
	var err error
	n.store, err = storage.Open(storage.Options{
		Dirs: []string{n.dir}, FS: vfs.OS{}, Rand: env.SeededRand(0), Logger: zap.NewNop(), CleanerBackoff: 5 * time.Millisecond,
		OnFailure:    func(_ *storage.LogDir, err error) { n.t.Errorf("disk: %v", err) },
		OnCorruption: func(log *storage.Log) { n.manager.OnCorruption(log) },
	})
	require.NoError(n.t, err)
	n.listener, err = net.Listen("tcp", "127.0.0.1:0")
	require.NoError(n.t, err)
	n.mu.Lock()
	self := &metadata.Broker{ID: n.id, Node: metadata.NodeID(n.listener.Addr().String()), Epoch: int64(n.image.Version()), State: metadata.Live}
	n.commit(metadata.Record{Broker: self})
	n.mu.Unlock()
	require.NoError(n.t, n.store.Start())
	manager, err := Start(n.t.Context(), Options{
		Self: self, Logs: n.store, Cluster: n, Controller: n, Settings: n.settings, Logger: zap.NewNop(),
		DynamicSettings: func(*metadata.Image) *config.Settings { return n.settings },
	})
	require.NoError(n.t, err)
	n.mu.Lock()
	n.manager, n.running = manager, true
	n.commit()
	n.mu.Unlock()
	n.serving.Go(func() {
		for conn, err := n.listener.Accept(); err == nil; conn, err = n.listener.Accept() {
			n.serving.Go(func() { manager.ServeFollower(conn) })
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
		require.NoError(n.t, n.store.Close(n.manager.self.BrokerEpoch))
	}
}

// commit needs w.mu once any node runs.
func (w *testCluster) commit(records ...metadata.Record) {
	w.image, _ = w.image.Apply(w.image.Version()+1, records)
	for _, n := range w.nodes[1:] {
		if n == nil || n.deaf.Load() {
			continue
		}
		n.view.Store(w.image)
		if n.running {
			n.manager.Apply(w.image, metadata.Delta{All: true})
			_ = n.manager.AwaitApplied(context.Background(), w.image.Version())
		}
	}
}

func (w *testCluster) change(edit func(*metadata.Partition)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p := *w.image.Partition(key)
	edit(&p)
	p.PartitionEpoch++
	w.commit(metadata.Record{Partition: &p})
}

func (w *testCluster) elect(leader int32, inSync ...int32) {
	w.change(func(p *metadata.Partition) { p.Leader, p.LeaderEpoch, p.ISR = leader, p.LeaderEpoch+1, inSync })
}

func (w *testCluster) partition() *metadata.Partition {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.image.Partition(key)
}

// disconnect cuts the brokers off from their leader until reconnect.
func (w *testCluster) disconnect(brokers ...int32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, id := range brokers {
		n := w.nodes[id]
		n.cut.Store(true)
		for _, conn := range n.dialled {
			_ = conn.Close()
		}
		n.dialled = nil
	}
}

func (w *testCluster) reconnect() {
	for _, n := range w.nodes[1:] {
		n.cut.Store(false)
		n.deaf.Store(false)
	}
	w.change(func(*metadata.Partition) {})
}

func (n *node) Image() *metadata.Image { return n.view.Load() }

func (n *node) ControllerContact() time.Time {
	if last := n.contact.Load(); last != nil {
		return *last
	}
	return time.Now()
}

func (n *node) DialLeader(ctx context.Context, address metadata.NodeID) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.cut.Load() {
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
		if c := changes[0]; c.PartitionEpoch == p.PartitionEpoch {
			p.ISR = nil
			for _, member := range c.Members {
				p.ISR = append(p.ISR, member.Broker)
			}
		}
	})
	return nil
}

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
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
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

func (w *testCluster) eventually(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		require.True(w.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// settle waits until all are in sync, and returns the log that they then share.
func (w *testCluster) settle() []string {
	w.reconnect()
	w.eventually("all replicas are in sync", func() bool { return len(w.partition().ISR) == 3 })
	leader := w.nodes[w.partition().Leader]
	require.NoError(w.t, leader.await(leader.log().LogEndOffset()))
	for _, n := range w.nodes[1:] {
		w.eventually("a follower has the leader's log", func() bool { return slices.Equal(n.keys(), leader.keys()) })
	}
	return leader.keys()
}

func (w *testCluster) reports() []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.lost)
}
