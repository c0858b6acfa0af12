package coordinator

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// Machine is a coordinator's state for one partition. These are the methods that the runtime calls.
// The coordinator adds its own for requests, which use the state only inside [Shard.Update].
type Machine interface {
	// Replay applies one batch of the log while the shard loads. It must not keep the batch's bytes.
	// After an error the Machine is discarded, and loading starts again with a new one.
	Replay(b batch.Batch) error
	// Start is called once, under the shard's lock, after the last Replay and before any request.
	// logEnd is the end of the log that was replayed, which may be above the high watermark.
	Start(logEnd int64)
	// NextTimer returns when OnTimer next has work to do, or the zero time for never. It is called
	// under the shard's lock after every update, so it must be cheap.
	NextTimer() time.Time
	// OnTimer does the work that is due. It is called on the shard's goroutine without the lock, so
	// it may wait. It may be called when nothing is due.
	OnTimer()
}

// Options configure a Runtime. All fields are required.
type Options[M Machine] struct {
	// Topic is the name of the internal topic.
	Topic string
	Image func() *metadata.Image
	// Logger returns the logger for one partition's shard.
	Logger func(partition int32) *zap.Logger
	// CommitTimeout is how long AwaitCommitted waits for the high watermark.
	CommitTimeout time.Duration
	// NewMachine returns an empty state for a shard that is about to load.
	NewMachine func(*Shard) M
}

// Lifecycle is the part of a Runtime that the broker drives. Each coordinator embeds it.
type Lifecycle interface {
	OnLeadershipChange(topic string, partition int32, leader *replication.Leader)
	OnElection(partition int32, log Log)
	OnResignation(partition int32)
	Problems(self int32) []admin.Problem
	Close()
}

// Runtime runs a shard for each partition of one internal topic that this broker leads. It is safe
// for concurrent use.
type Runtime[M Machine] struct {
	options Options[M]
	// goroutines counts those of all shards, including shards that have resigned.
	goroutines sync.WaitGroup

	mu     sync.RWMutex
	closed bool
	shards map[int32]*Shard
}

// NewRuntime returns a runtime that leads no partition yet.
func NewRuntime[M Machine](options Options[M]) *Runtime[M] {
	return &Runtime[M]{options: options, shards: map[int32]*Shard{}}
}

// OnLeadershipChange is the listener for the replica manager's leadership changes. A nil leader
// means that this broker no longer leads the partition. It ignores other topics, and does not block.
func (r *Runtime[M]) OnLeadershipChange(topic string, partition int32, leader *replication.Leader) {
	switch {
	case topic != r.options.Topic:
	case leader == nil:
		r.OnResignation(partition)
	default:
		r.OnElection(partition, leaderLog{leader})
	}
}

// OnElection starts a shard for a partition, in place of any shard of an earlier leader epoch. The
// shard loads in the background.
func (r *Runtime[M]) OnElection(partition int32, log Log) {
	s := newShard(log, r.options.Logger(partition), r.options.CommitTimeout, &r.goroutines)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		s.resign()
		return
	}
	r.unload(partition)
	r.shards[partition] = s
	r.goroutines.Go(func() { s.run(func() Machine { return r.options.NewMachine(s) }) })
}

// OnResignation unloads a partition's shard. Requests that wait for it get NOT_COORDINATOR.
func (r *Runtime[M]) OnResignation(partition int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unload(partition)
}

// unload stops a partition's shard, if it has one. The caller holds mu.
func (r *Runtime[M]) unload(partition int32) {
	if s := r.shards[partition]; s != nil {
		s.resign()
		delete(r.shards, partition)
	}
}

// Close unloads every shard and waits for their goroutines. Later elections are ignored.
func (r *Runtime[M]) Close() {
	r.mu.Lock()
	r.closed = true
	for partition := range r.shards {
		r.unload(partition)
	}
	r.mu.Unlock()
	r.goroutines.Wait()
}

// For returns the Machine that holds a key's state. It fails as [Runtime.At] does.
func (r *Runtime[M]) For(ctx context.Context, key string) (machine M, err error) {
	topic := r.options.Image().TopicNamed(r.options.Topic)
	if topic == nil {
		return machine, kerr.NotCoordinator
	}
	return r.At(ctx, partitionFor(key, topic.PartitionCount))
}

// At returns a partition's Machine. The error is NOT_COORDINATOR if this broker does not lead the
// partition, and COORDINATOR_LOAD_IN_PROGRESS if the shard is still loading after a short wait.
func (r *Runtime[M]) At(ctx context.Context, partition int32) (machine M, err error) {
	r.mu.RLock()
	s := r.shards[partition]
	r.mu.RUnlock()
	if s == nil {
		return machine, kerr.NotCoordinator
	}
	if err := s.awaitLoaded(ctx); err != nil {
		return machine, err
	}
	return s.machine.(M), nil
}

// Partitions lists the partitions that this broker leads, loaded or not, in no order.
func (r *Runtime[M]) Partitions() []int32 {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Keys(r.shards))
}

// FireTimers makes every shard call OnTimer as soon as it can. It does not block.
func (r *Runtime[M]) FireTimers() {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, s := range r.shards {
		notify.Poke(s.fireNow)
	}
}
