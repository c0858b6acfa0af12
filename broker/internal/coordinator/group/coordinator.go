// Package group is the group coordinator. It serves the members of classic, consumer (KIP-848), share
// (KIP-932) and Streams (KIP-1071) groups, and committed offsets.
//
// [Coordinator] has one method for each Kafka request. The method finds the shard for the group's
// partition of __consumer_offsets, runs one step of the state machine there, and responds once the
// records that the response depends on are committed. JoinGroup and SyncGroup also wait for the
// other members.
//
// Package coordinator provides the shards, with their loading, locking and timers. Package machine
// makes every decision, record encodes the log's records, assignment has the assignors, and topology
// works out a Streams application's tasks and topics.
//
// A request method keeps none of the request's byte slices. It does keep strings, so those must not
// alias a buffer that is reused.
package group

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/dynconfig"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// Options configure a Coordinator. All but Authorizer are required.
type Options struct {
	Settings *config.Settings
	Logger   *zap.Logger
	Image    func() *metadata.Image
	// Authorizer limits a member's regular expression to the topics that it may describe. It is nil if
	// ACLs are off.
	Authorizer *auth.Authorizer
	// Rand makes member IDs.
	Rand *env.Rand
}

// Client identifies the sender of a request. Its Host is written as Kafka writes it: "/127.0.0.1".
type Client = machine.Client

// Coordinator is the group coordinator of one broker. It is safe for concurrent use.
type Coordinator struct {
	coordinator.Lifecycle
	runtime *coordinator.Runtime[*shard]

	logger        *zap.Logger
	limitWarnings rate.Sometimes
	image         func() *metadata.Image
	authorizer    *auth.Authorizer
	config        machine.Config
	commitTimeout time.Duration

	// topicChanges counts the metadata changes that may affect subscriptions, and topicDeletions
	// those that may have deleted a topic.
	topicChanges, topicDeletions atomic.Uint64
	// offsetCopies has the times of OffsetsCopied, by link.
	offsetCopies sync.Map
}

// New returns a coordinator that leads no partition yet.
func New(options Options) *Coordinator {
	settings, groups := options.Settings, new(dynconfig.Groups)
	c := &Coordinator{
		logger:        options.Logger,
		limitWarnings: rate.Sometimes{First: 50, Interval: time.Second},
		image:         options.Image,
		authorizer:    options.Authorizer,
		commitTimeout: config.OffsetsCommitTimeout.Get(settings),
		config: machine.Config{
			MinSessionTimeout:      config.GroupMinSessionTimeout.Get(settings),
			MaxSessionTimeout:      config.GroupMaxSessionTimeout.Get(settings),
			InitialRebalanceDelay:  config.GroupInitialRebalanceDelay.Get(settings),
			MaxGroups:              int(config.MaxGroups.Get(settings)),
			MaxClassicMembers:      int(config.GroupMaxSize.Get(settings)),
			Group:                  func(id string) *config.Group { return groups.For(settings, options.Image(), id) },
			MaxConsumerMembers:     int(config.ConsumerGroupMaxSize.Get(settings)),
			MaxShareMembers:        int(config.ShareGroupMaxSize.Get(settings)),
			MaxStreamsMembers:      int(config.StreamsGroupMaxSize.Get(settings)),
			Assignors:              config.ConsumerGroupAssignors.Get(settings),
			OffsetsRetention:       config.OffsetsRetention.Get(settings),
			RetentionCheckInterval: config.OffsetsRetentionCheckInterval.Get(settings),
			MaxOffsetMetadata:      int(config.OffsetMetadataMaxBytes.Get(settings)),
			NewID:                  options.Rand.Text,
		},
	}
	c.config.OffsetsCopiedAt = c.offsetsCopiedAt
	c.runtime = coordinator.NewRuntime(coordinator.Options[*shard]{
		Topic: internaltopic.Offsets, Image: options.Image, CommitTimeout: c.commitTimeout, NewMachine: c.newShard,
		Logger: func(partition int32) *zap.Logger {
			return options.Logger.With(zap.Int32("offsets_partition", partition))
		},
	})
	c.Lifecycle = c.runtime
	return c
}

// MetadataChanged tells the groups about a metadata change, so that they update their subscriptions
// and delete the offsets of deleted topics. It does not block.
func (c *Coordinator) MetadataChanged(image *metadata.Image, change metadata.Delta) {
	if !change.All && !change.ACLs && len(change.Topics) == 0 {
		return
	}
	c.topicChanges.Add(1)
	deleted := change.All
	for id := range change.Topics {
		deleted = deleted || image.Topic(id) == nil
	}
	if deleted {
		c.topicDeletions.Add(1)
		c.runtime.FireTimers()
	}
}

// inputs returns the inputs for a step. It reads the counter before the Image. An Image that is newer
// than the counter only makes a group resolve its subscriptions once more, but an older one would
// hide a change.
func (c *Coordinator) inputs() machine.Inputs {
	changes := c.topicChanges.Load()
	return machine.Inputs{Now: time.Now(), Image: c.image(), TopicChanges: changes, Authorizer: c.authorizer}
}

// do runs an operation on a group's shard. See shard.do.
func (c *Coordinator) do(ctx context.Context, group string, operation func(*machine.Step) error) error {
	s, err := c.runtime.For(ctx, group)
	if err != nil {
		return err
	}
	return s.do(ctx, operation)
}

// doWithResult is do for an operation that has a result. After an error, the result is the zero
// value.
func doWithResult[T any](ctx context.Context, c *Coordinator, group string, operation func(*machine.Step) (T, error)) (T, error) {
	var result, none T
	err := c.do(ctx, group, func(step *machine.Step) (err error) {
		result, err = operation(step)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// doDelayed runs an operation that may wait for other members. See shard.doDelayed.
func (c *Coordinator) doDelayed(ctx context.Context, group string, operation func(*machine.Step, machine.Ticket) error) machine.Reply {
	s, err := c.runtime.For(ctx, group)
	if err != nil {
		return machine.Reply{Err: err}
	}
	return s.doDelayed(ctx, operation)
}
