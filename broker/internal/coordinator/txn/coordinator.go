package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// These are the types of package state that callers need.
type (
	Producer       = state.Producer
	TopicPartition = state.TopicPartition
)

// Options configure a Coordinator. All fields are required.
type Options struct {
	// Self is this broker's ID.
	Self     int32
	Settings *config.Settings
	Logger   *zap.Logger
	Image    func() *metadata.Image
	// NewProducerID returns an ID that no producer has had. See [ProducerIDManager.Next].
	NewProducerID func(context.Context) (int64, error)
	// AppendMarker appends a marker to a partition that this broker leads. See [MarkerWriter.Append].
	AppendMarker func(context.Context, TopicPartition, batch.Marker) (committed func(context.Context) error, err error)
	// Call sends a PeerRequest to another broker's HandlePeerRequest.
	Call func(ctx context.Context, node metadata.NodeID, request, reply any) error
}

// Coordinator is the transaction coordinator of one broker. It is safe for concurrent use.
type Coordinator struct {
	coordinator.Lifecycle
	options Options
	runtime *coordinator.Runtime[*shard]
}

// New returns a coordinator that leads no partition yet.
func New(options Options) *Coordinator {
	c := &Coordinator{options: options}
	c.runtime = coordinator.NewRuntime(coordinator.Options[*shard]{
		Topic: internaltopic.Transactions, Image: options.Image, CommitTimeout: commitTimeout, NewMachine: c.newShard,
		Logger: func(partition int32) *zap.Logger {
			return options.Logger.With(zap.Int32("transactions_partition", partition))
		},
	})
	c.Lifecycle = c.runtime
	return c
}

// NewProducerID returns an ID that no producer has had, for a producer without a transactional ID.
func (c *Coordinator) NewProducerID(ctx context.Context) (int64, error) {
	return c.options.NewProducerID(ctx)
}

// AppendMarker appends an operator's marker to a partition that this broker leads. See
// [MarkerWriter.Append].
func (c *Coordinator) AppendMarker(ctx context.Context, p TopicPartition, marker batch.Marker) (awaitCommitted func(context.Context) error, err error) {
	return c.options.AppendMarker(ctx, p, marker)
}

// maxIDBytes is the longest transactional ID that a record's key can hold.
const maxIDBytes = 32767

// transition runs a transition on the ID's shard. See shard.transition.
func (c *Coordinator) transition(ctx context.Context, id string, next transitionFunc) (*state.Transaction, error) {
	if id == "" || len(id) > maxIDBytes {
		return nil, kafkaerr.New(kerr.InvalidRequest, "a transactional ID has 1 to %d bytes, and this one has %d", maxIDBytes, len(id))
	}
	s, err := c.runtime.For(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.transition(ctx, id, next)
}

// InitProducerID returns the producer ID and epoch for a transactional ID. claimed is the current ID
// and epoch of a producer that is recovering from an error (KIP-360). A new producer sends -1 for
// both.
func (c *Coordinator) InitProducerID(ctx context.Context, id string, claimed Producer, timeoutMs int32) (Producer, error) {
	if limit := config.TransactionMaxTimeout.Get(c.options.Settings); timeoutMs <= 0 || time.Duration(timeoutMs)*time.Millisecond > limit {
		return state.NoProducer, kafkaerr.New(kerr.InvalidTransactionTimeout, "the timeout must be from 1 to %d ms (transaction.max.timeout.ms)", limit.Milliseconds())
	}
	return clientProducerOf(c.transition(ctx, id, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		return t.InitProducerID(in, claimed, timeoutMs)
	}))
}

// AddPartitions adds partitions to the producer's transaction. The caller has checked that they
// exist.
func (c *Coordinator) AddPartitions(ctx context.Context, id string, from Producer, partitions []TopicPartition) error {
	_, err := c.transition(ctx, id, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		return t.AddPartitions(in, from, partitions)
	})
	return err
}

// EndTxn commits or aborts a transaction. It returns once the decision is committed to the log, and
// the markers are written afterwards. newEpoch selects transaction version 2 (KIP-890), in which the
// producer continues with the ID and epoch that are returned.
func (c *Coordinator) EndTxn(ctx context.Context, id string, from Producer, commit, newEpoch bool) (Producer, error) {
	return clientProducerOf(c.transition(ctx, id, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		if newEpoch {
			return t.EndV2(in, from, commit)
		}
		return t.EndV1(in, from, commit)
	}))
}

func clientProducerOf(t *state.Transaction, err error) (Producer, error) {
	if err != nil {
		return state.NoProducer, err
	}
	return t.ClientProducer(), nil
}

// Describe returns the state of a transactional ID.
func (c *Coordinator) Describe(ctx context.Context, id string) (*state.Transaction, error) {
	return c.transition(ctx, id, func(t *state.Transaction, _ state.Inputs) (*state.Transaction, error) {
		if t == nil {
			return nil, kerr.TransactionalIDNotFound
		}
		return t, nil
	})
}

// List returns the states of all transactional IDs that this broker coordinates.
func (c *Coordinator) List(ctx context.Context) (map[string]*state.Transaction, error) {
	all := map[string]*state.Transaction{}
	for _, partition := range c.runtime.Partitions() {
		s, err := c.runtime.At(ctx, partition)
		if err != nil || s.list(ctx, all) != nil {
			return nil, kerr.CoordinatorLoadInProgress // The list would be incomplete.
		}
	}
	return all, nil
}
