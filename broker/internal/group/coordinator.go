// Package group is the group coordinator. It runs one state machine for each partition of
// __consumer_offsets that this broker leads, and answers only with what that partition has
// committed.
//
// Each request method blocks until its response is ready, and keeps none of the request's byte
// slices. It keeps strings, which therefore must not alias a buffer.
package group

import (
	"context"
	"crypto/rand"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/group/machine"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Log is one partition of __consumer_offsets for one leader epoch. Every call fails with
// NOT_LEADER_OR_FOLLOWER once that epoch is over.
type Log interface {
	// Append appends a batch of up to 16 MiB at once. If it fails, the log is as it was.
	Append(b batch.Batch) (end int64, err error)
	// AwaitCommitted waits until the high watermark reaches end.
	AwaitCommitted(ctx context.Context, end int64) error
	Bounds() (start, end int64)
	// Read returns whole batches up to the log's end, at least one if there is one.
	Read(offset int64, maxBytes int) ([]byte, error)
}

// Options are what a Coordinator needs from its broker.
type Options struct {
	Settings *config.Settings
	Logger   *zap.Logger
	Image    func() *metadata.Image
}

// Client says who sent a request. Host is spelled as Kafka does: "/127.0.0.1".
type Client = machine.Client

// Coordinator is safe for concurrent use.
type Coordinator struct {
	logger        *zap.Logger
	image         func() *metadata.Image
	config        machine.Config
	commitTimeout time.Duration

	topicChanges atomic.Uint64
	running      sync.WaitGroup

	mu sync.RWMutex
	// shards is nil once closed.
	shards map[int32]*shard
}

// New returns a coordinator that leads nothing yet.
func New(options Options) *Coordinator {
	settings := options.Settings
	return &Coordinator{
		logger:        options.Logger,
		image:         options.Image,
		commitTimeout: config.OffsetsCommitTimeout.Get(settings),
		shards:        map[int32]*shard{},
		config: machine.Config{
			MinSessionTimeout:      config.GroupMinSessionTimeout.Get(settings),
			MaxSessionTimeout:      config.GroupMaxSessionTimeout.Get(settings),
			InitialRebalanceDelay:  config.GroupInitialRebalanceDelay.Get(settings),
			MaxClassicMembers:      int(config.GroupMaxSize.Get(settings)),
			SessionTimeout:         config.ConsumerGroupSessionTimeout.Get(settings),
			HeartbeatInterval:      config.ConsumerGroupHeartbeatInterval.Get(settings),
			MaxConsumerMembers:     int(config.ConsumerGroupMaxSize.Get(settings)),
			Assignors:              config.ConsumerGroupAssignors.Get(settings),
			OffsetsRetention:       config.OffsetsRetention.Get(settings),
			RetentionCheckInterval: config.OffsetsRetentionCheckInterval.Get(settings),
			MaxOffsetMetadata:      int(config.OffsetMetadataMaxBytes.Get(settings)),
			NewID:                  rand.Text,
		},
	}
}

// Lead takes over a partition's groups, in place of any earlier Lead. It loads them in the background.
func (c *Coordinator) Lead(partition int32, log Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shards == nil {
		return
	}
	c.resign(partition)
	s := newShard(c, partition, log)
	c.shards[partition] = s
	c.running.Go(s.run)
}

// Resign gives up a partition's groups. Requests that wait for them get NOT_COORDINATOR.
func (c *Coordinator) Resign(partition int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resign(partition)
}

func (c *Coordinator) resign(partition int32) {
	if s := c.shards[partition]; s != nil {
		s.resign()
		delete(c.shards, partition)
	}
}

// Close resigns from everything, for good, and waits for the background work to end.
func (c *Coordinator) Close() {
	c.mu.Lock()
	for partition := range c.shards {
		c.resign(partition)
	}
	c.shards = nil
	c.mu.Unlock()
	c.running.Wait()
}

// MetadataChanged has groups follow their topics. It does not block.
func (c *Coordinator) MetadataChanged(image *metadata.Image, change metadata.Change) {
	if !change.All && len(change.Topics) == 0 {
		return
	}
	c.topicChanges.Add(1)
	deleted := change.All
	for id := range change.Topics {
		deleted = deleted || image.Topic(id) == nil
	}
	if deleted {
		for _, s := range c.allShards() {
			s.sweepSoon()
		}
	}
}

// env reads the counter first: an Image that is newer than the count only costs a second look.
func (c *Coordinator) env() machine.Env {
	changes := c.topicChanges.Load()
	return machine.Env{Now: time.Now(), Image: c.image(), TopicChanges: changes}
}

func (c *Coordinator) allShards() []*shard {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.shards))
}

func (c *Coordinator) shardFor(group string) (*shard, error) {
	if topic := c.image().TopicNamed(metadata.OffsetsTopic); topic != nil {
		c.mu.RLock()
		defer c.mu.RUnlock()
		if s := c.shards[PartitionFor(group, topic.PartitionCount)]; s != nil {
			return s, nil
		}
	}
	return nil, kerr.NotCoordinator
}

// PartitionFor places a group as Kafka does, by Java's hash of its ID.
func PartitionFor(group string, partitions int32) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(group)) {
		hash = 31*hash + int32(unit)
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % partitions
}
