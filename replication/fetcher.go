package replication

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/inbuf"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

const (
	firstRedial, lastRedial = 5 * time.Millisecond, 500 * time.Millisecond
	// refusedPause is how long a partition that could not take its entry sits out.
	refusedPause    = time.Second
	parallelFlushes = 16
)

// serials order one process's connections, across the fetchers that come and go in a lane.
var serials atomic.Int64

// fetcher copies the partitions of one lane from their leader.
type fetcher struct {
	manager *ReplicaManager
	lane    fetcherID
	stop    context.CancelFunc
	changed chan struct{}

	mu        sync.Mutex
	followers map[metadata.TopicIDPartition]*follower
	moved     map[metadata.TopicIDPartition]struct{} // to be named in the next fetch
}

// makeFollower makes r a follower in the epoch of r.partition. The caller holds m.roles.
func (m *ReplicaManager) makeFollower(r *Partition) *follower {
	lanes := uint32(config.NumReplicaFetchers.Get(m.options.Settings))
	spread := binary.BigEndian.Uint32(r.key.Topic[:]) + uint32(r.key.Partition)*2654435761>>16
	at := fetcherID{r.state.Leader, int32(spread % lanes)}
	f := m.fetchers[at]
	if f == nil {
		ctx, stop := context.WithCancel(m.ctx)
		f = &fetcher{
			manager: m, lane: at, stop: stop, changed: make(chan struct{}, 1),
			followers: map[metadata.TopicIDPartition]*follower{}, moved: map[metadata.TopicIDPartition]struct{}{},
		}
		m.fetchers[at] = f
		m.routines.Go(func() { f.run(ctx) })
	}
	role := &follower{partition: r, fetcher: f, epoch: r.state.LeaderEpoch}
	f.mu.Lock()
	f.followers[r.key], f.moved[r.key] = role, struct{}{}
	f.mu.Unlock()
	notify.Poke(f.changed)
	return role
}

// unfollow ends a role, and its fetcher if that has no other. The caller holds m.roles.
func (m *ReplicaManager) unfollow(role *follower) {
	f, key := role.fetcher, role.partition.key
	f.mu.Lock()
	delete(f.followers, key)
	f.moved[key] = struct{}{}
	idle := len(f.followers) == 0
	f.mu.Unlock()
	notify.Poke(f.changed)
	if idle {
		f.stop()
		delete(m.fetchers, f.lane)
	}
}

func (f *fetcher) run(ctx context.Context) {
	for delay := firstRedial; ; delay = min(2*delay, lastRedial) {
		began := time.Now()
		err := f.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > lastRedial {
			delay = firstRedial
			f.manager.log.Info("lost the connection to a leader", zap.Int32("leader", f.lane.broker), zap.Error(err))
		}
		notify.Sleep(ctx, delay, f.changed)
	}
}

func (f *fetcher) connect(ctx context.Context) error {
	m := f.manager
	leader := m.options.Cluster.Image().Broker(f.lane.broker)
	if leader == nil {
		return fmt.Errorf("broker %d is not registered", f.lane.broker)
	}
	conn, err := m.options.Cluster.DialLeader(ctx, leader.Node)
	if err != nil {
		return err
	}
	l := &fetcherConn{fetcher: f, conn: conn, reader: inbuf.NewReader(conn)}
	defer l.reader.Release()
	defer l.alarm.stop()
	l.request = stream.Hello{
		Follower: m.self, FetcherIndex: f.lane.index, Serial: serials.Add(1),
		PartitionMaxBytes: config.ReplicaFetchMaxBytes.Get(m.options.Settings),
		ResponseMaxBytes:  config.ReplicaFetchResponseMaxBytes.Get(m.options.Settings),
	}.Append(nil)
	f.mu.Lock()
	for key := range f.followers {
		f.moved[key] = struct{}{}
	}
	f.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	group.Go(func() error {
		for first := true; ; first = false {
			if err := l.fetch(); err != nil {
				return err
			}
			if first {
				group.Go(func() error { return l.interrupt(ctx) })
			}
			if err := l.receive(); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}
