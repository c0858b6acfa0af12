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

// callTimeout limits a call between brokers. After it, the caller looks up the leader again.
const callTimeout = 3 * time.Second

// PeerRequest is a request between a transaction coordinator and a partition's leader, in either
// direction. Exactly one field is set.
type PeerRequest struct {
	Verify       *VerifyRequest       `cbor:"1,keyasint,omitempty"`
	WriteMarkers *writeMarkersRequest `cbor:"2,keyasint,omitempty"`
}

// VerifyRequest asks the coordinator whether a producer's open transaction includes the partitions
// that the producer is writing to (KIP-890).
type VerifyRequest struct {
	TransactionalID string           `cbor:"1,keyasint"`
	Producer        Producer         `cbor:"2,keyasint"`
	Partitions      []TopicPartition `cbor:"3,keyasint"`
	// Add makes the coordinator add the partitions first, as transaction version 2 requires.
	Add bool `cbor:"4,keyasint,omitempty"`
}

// writeMarkersRequest asks a broker to write a marker to partitions that it leads.
type writeMarkersRequest struct {
	Marker     batch.Marker     `cbor:"1,keyasint"`
	Partitions []TopicPartition `cbor:"2,keyasint"`
}

// PeerReply is the answer to a PeerRequest. A broker that is still starting sends the zero value.
type PeerReply struct {
	// Errors has an entry for each partition of the request, which is nil for success.
	Errors []*kafkaerr.Error `cbor:"1,keyasint"`
	// VerifiedAt is the transaction's last update time on the coordinator. Any marker that ends the
	// transaction has a later timestamp, so a leader can tell whether one has arrived since.
	VerifiedAt int64 `cbor:"2,keyasint,omitempty"`
}

func replyOf(failures []error) PeerReply {
	reply := PeerReply{Errors: make([]*kafkaerr.Error, len(failures))}
	for i, err := range failures {
		reply.Errors[i] = kafkaerr.Of(err)
	}
	return reply
}

// errorFor returns the result for the request's partition i. err is the error of the call itself.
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

// HandlePeerRequest serves a request from another broker, or from this one.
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

// send sends a request to a broker, which may be this one. A nil broker means that there is no
// leader.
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

// VerifyOrAddPartitions sends a VerifyRequest to the transaction's coordinator, wherever it runs. It
// returns the time to pass to AppendTransactional, and an error or nil for each partition.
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

// VerifyPartitions returns an error for each partition that is not in the producer's open transaction.
// This broker must be the coordinator.
func (c *Coordinator) VerifyPartitions(ctx context.Context, id string, from Producer, partitions []TopicPartition) []error {
	reply := c.handleVerify(ctx, &VerifyRequest{TransactionalID: id, Producer: from, Partitions: partitions})
	failures := make([]error, len(partitions))
	for i := range failures {
		failures[i] = reply.errorFor(i, nil)
	}
	return failures
}

// handleVerify answers a VerifyRequest on the coordinator.
func (c *Coordinator) handleVerify(ctx context.Context, e *VerifyRequest) PeerReply {
	t, err := c.transition(ctx, e.TransactionalID, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		if !e.Add {
			return t, nil
		}
		// A partition that is not yet in this broker's metadata must not be added, because sendMarkers
		// would take it for a deleted one and skip it.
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
