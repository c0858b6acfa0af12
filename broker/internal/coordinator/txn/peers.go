package txn

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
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

// errorsFor is errorFor for each of the request's partitions.
func (r PeerReply) errorsFor(partitions int, err error) []error {
	failures := make([]error, partitions)
	for i := range failures {
		failures[i] = r.errorFor(i, err)
	}
	return failures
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
