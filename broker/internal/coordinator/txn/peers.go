package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// callTimeout bounds a call between brokers, after which the caller looks for a new leader.
const callTimeout = 3 * time.Second

// PeerRequest goes between a coordinator and the leader of a partition. One field is set.
type PeerRequest struct {
	Verify       *VerifyRequest       `cbor:"1,keyasint,omitempty"`
	WriteMarkers *writeMarkersRequest `cbor:"2,keyasint,omitempty"`
}

// VerifyRequest asks whether a producer's transaction includes partitions that it is writing to.
type VerifyRequest struct {
	TransactionalID string           `cbor:"1,keyasint"`
	Producer        Producer         `cbor:"2,keyasint"`
	Partitions      []TopicPartition `cbor:"3,keyasint"`
	// Add includes them first, as protocol version 2 has it.
	Add bool `cbor:"4,keyasint,omitempty"`
}

type writeMarkersRequest struct {
	Marker     batch.Marker     `cbor:"1,keyasint"`
	Partitions []TopicPartition `cbor:"2,keyasint"`
}

// PeerReply has an entry for each of the request's partitions, which is nil for success.
type PeerReply struct {
	Errors []*kafkaerr.Error `cbor:"1,keyasint"`
	// VerifiedAt is the coordinator's time for the transaction. Any marker that ends it is later.
	VerifiedAt int64 `cbor:"2,keyasint,omitempty"`
}

func replyOf(failures []error) PeerReply {
	reply := PeerReply{Errors: make([]*kafkaerr.Error, len(failures))}
	for i, err := range failures {
		reply.Errors[i] = kafkaerr.Of(err)
	}
	return reply
}

// errorFor is the outcome for partition i of a call that ended with err.
func (r PeerReply) errorFor(i int, err error) error {
	switch {
	case err != nil:
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "%v", err)
	case i >= len(r.Errors):
		return kafkaerr.New(kerr.CoordinatorNotAvailable, "the other broker is still starting")
	case r.Errors[i] != nil:
		return r.Errors[i]
	}
	return nil
}

// HandlePeerRequest serves another broker's Request, or this broker's own.
func (c *Coordinator) HandlePeerRequest(ctx context.Context, request PeerRequest) PeerReply {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch {
	case request.Verify != nil:
		return c.handleVerify(ctx, request.Verify)
	case request.WriteMarkers != nil:
		return c.handleWriteMarkers(ctx, request.WriteMarkers)
	}
	return PeerReply{}
}

func (c *Coordinator) send(ctx context.Context, broker *metadata.Broker, request PeerRequest) (reply PeerReply, err error) {
	switch {
	case broker == nil:
		return reply, kerr.LeaderNotAvailable
	case broker.ID == c.options.Self:
		return c.HandlePeerRequest(ctx, request), nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = c.options.Call(ctx, broker.Node, request, &reply)
	return reply, err
}

// VerifyOrAddPartitions asks the transaction's coordinator, wherever it runs. It returns the time to append the
// writes under, and for each partition nil or a refusal.
func (c *Coordinator) VerifyOrAddPartitions(ctx context.Context, e VerifyRequest) (verifiedAt int64, failures []error) {
	image := c.options.Image()
	var host *metadata.Broker
	if partition := coordinator.Locate(image, internaltopic.Transactions, e.TransactionalID); partition != nil {
		host = image.Broker(partition.Leader)
	}
	reply, err := c.send(ctx, host, PeerRequest{Verify: &e})
	failures = make([]error, len(e.Partitions))
	for i := range failures {
		failures[i] = reply.errorFor(i, err)
	}
	return reply.VerifiedAt, failures
}

func (c *Coordinator) handleVerify(ctx context.Context, e *VerifyRequest) PeerReply {
	t, err := c.transition(ctx, e.TransactionalID, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		if !e.Add {
			return t, nil
		}
		// A partition that this broker does not know yet would later pass for a deleted one.
		for _, p := range e.Partitions {
			if !c.PartitionExists(p) {
				return t, kerr.CoordinatorLoadInProgress
			}
		}
		return t.AddPartitions(in, e.Producer, e.Partitions)
	})
	failures := make([]error, len(e.Partitions))
	for i, p := range e.Partitions {
		if failures[i] = err; err == nil {
			failures[i] = t.Verify(e.Producer, p)
		}
	}
	reply := replyOf(failures)
	if t != nil {
		reply.VerifiedAt = t.Updated
	}
	return reply
}
