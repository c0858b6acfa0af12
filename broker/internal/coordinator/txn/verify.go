package txn

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// VerifyOrAddPartitions sends a VerifyRequest to the transaction's coordinator, wherever it runs. It
// returns the time to pass to AppendTransactional, and an error or nil for each partition.
func (c *Coordinator) VerifyOrAddPartitions(ctx context.Context, request VerifyRequest) (verifiedAt int64, failures []error) {
	image := c.options.Image()
	var leader *metadata.Broker
	if partition := coordinator.Locate(image, internaltopic.Transactions, request.TransactionalID); partition != nil {
		leader = image.Broker(partition.Leader)
	}
	reply, err := c.send(ctx, leader, PeerRequest{Verify: &request})
	return reply.VerifiedAt, reply.errorsFor(len(request.Partitions), err)
}

// VerifyPartitions returns an error for each partition that is not in the producer's open transaction.
// This broker must be the coordinator.
func (c *Coordinator) VerifyPartitions(ctx context.Context, id string, from Producer, partitions []TopicPartition) []error {
	reply := c.handleVerify(ctx, &VerifyRequest{TransactionalID: id, Producer: from, Partitions: partitions})
	return reply.errorsFor(len(partitions), nil)
}

// handleVerify answers a VerifyRequest on the coordinator.
func (c *Coordinator) handleVerify(ctx context.Context, request *VerifyRequest) PeerReply {
	t, err := c.transition(ctx, request.TransactionalID, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) {
		if !request.Add {
			return t, nil
		}
		// A partition that is not yet in this broker's metadata must not be added, because sendMarkers
		// would take it for a deleted one and skip it.
		for _, p := range request.Partitions {
			if !c.PartitionExists(p) {
				return t, kerr.CoordinatorLoadInProgress
			}
		}
		return t.AddPartitions(in, request.Producer, request.Partitions)
	})
	failures := make([]error, len(request.Partitions))
	for i, p := range request.Partitions {
		if failures[i] = err; err == nil {
			failures[i] = t.Verify(request.Producer, p)
		}
	}
	reply := replyOf(failures)
	if t != nil {
		reply.VerifiedAt = t.Updated
	}
	return reply
}
