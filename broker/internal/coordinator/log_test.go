package coordinator

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// replicaPair is a real leader and follower of one partition. They are joined by an unbuffered
// pipe, on which the test can block the leader's writes.
type replicaPair struct {
	replication.Controller // It is never called, because the ISR does not change.

	image  atomic.Pointer[metadata.Image]
	leader *replication.ReplicaManager
	// blocked is non-nil while the leader's writes wait, and is closed to release them.
	blocked atomic.Pointer[chan struct{}]
}

func (p *replicaPair) Image() *metadata.Image       { return p.image.Load() }
func (p *replicaPair) ControllerContact() time.Time { return time.Now() }
func (p *replicaPair) MetadataCurrentAt() time.Time { return time.Now() }

func (p *replicaPair) Dial(_ context.Context, _ metadata.NodeID, stream peer.Stream) (net.Conn, error) {
	followerEnd, leaderEnd := net.Pipe()
	go p.leader.ServeFollower(gatedConn{leaderEnd, p}, stream)
	return followerEnd, nil
}

type gatedConn struct {
	net.Conn
	pair *replicaPair
}

func (c gatedConn) Write(data []byte) (int, error) {
	if blocked := c.pair.blocked.Load(); blocked != nil {
		select {
		case <-*blocked:
		case <-time.After(commitTimeout + time.Second): // A faulty append then fails the test instead of hanging it.
		}
	}
	return c.Conn.Write(data)
}

func startReplicaPair(t *testing.T, runtime Lifecycle) *replicaPair {
	settings, err := config.Load(config.Sources{})
	require.NoError(t, err)
	key := metadata.TopicIDPartition{Topic: metadata.TopicID{1}}
	partition := metadata.Partition{Key: key, Replicas: []int32{1, 2}, ISR: []int32{1, 2}, Leader: metadata.NoBroker, MinISR: 2}
	p := &replicaPair{}
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{
		{Broker: &metadata.Broker{ID: 1, Node: "leader", Epoch: 1, State: metadata.Live}},
		{Broker: &metadata.Broker{ID: 2, Node: "follower", Epoch: 1, State: metadata.Live}},
	})
	p.image.Store(image)
	start := func(id int32) *replication.ReplicaManager {
		logs, err := storage.Open(storage.Options{Dirs: []string{t.TempDir()}, FS: vfs.OS{}, Rand: env.SeededRand(uint64(id))})
		require.NoError(t, err)
		require.NoError(t, logs.Start())
		replicas, err := replication.Start(t.Context(), replication.Options{
			Self: image.Broker(id), Logs: logs, Cluster: p, Controller: p, Settings: settings, Logger: zap.NewNop(),
			DynamicSettings: func(*metadata.Image) *config.Settings { return settings },
		})
		require.NoError(t, err)
		t.Cleanup(func() {
			replicas.Close()
			require.NoError(t, logs.Close(0))
		})
		return replicas
	}
	p.leader = start(1)
	follower := start(2)
	p.leader.SubscribeLeadership(runtime.OnLeadershipChange)
	synctest.Wait()

	partition.Leader = 1
	image, _ = image.Apply(2, []metadata.Record{
		{Topic: &metadata.Topic{ID: key.Topic, Name: testTopic, PartitionCount: 1}}, {Partition: &partition},
	})
	p.image.Store(image)
	for _, replicas := range []*replication.ReplicaManager{p.leader, follower} {
		replicas.Apply(image, metadata.Delta{All: true})
		require.NoError(t, replicas.AwaitApplied(t.Context(), image.Version()))
	}
	return p
}

func TestABlockedFollowerConnectionDoesNotHoldTheShardsLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runtime := newCounters(t)
		pair := startReplicaPair(t, runtime)
		c := loaded(t, runtime, 0)
		committed, err := c.increment()
		require.NoError(t, err)
		require.NoError(t, c.AwaitCommitted(t.Context(), committed))
		synctest.Wait() // The follower's next fetch is waiting for data.

		blocked := make(chan struct{})
		pair.blocked.Store(&blocked)
		var end int64
		for range 3 {
			began := time.Now()
			end, err = c.increment()
			require.NoError(t, err)
			require.Zero(t, time.Since(began), "the append waited for the follower's connection")
			synctest.Wait()
		}
		require.NoError(t, c.AwaitCommitted(t.Context(), committed), "answers that need no new record go on")
		require.ErrorIs(t, c.AwaitCommitted(t.Context(), end), kerr.CoordinatorNotAvailable)

		close(blocked)
		require.NoError(t, c.AwaitCommitted(t.Context(), end))
	})
}
