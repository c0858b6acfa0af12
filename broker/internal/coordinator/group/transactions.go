package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/internal/batch"
)

// TxnOffsetCommit stores offsets that take effect when their transaction commits. If this broker
// coordinates the group, it first calls verify, which must confirm with the transaction coordinator
// that the transaction includes the group's partition (KIP-890).
func (c *Coordinator) TxnOffsetCommit(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, verify func() (int64, error)) *kmsg.TxnOffsetCommitResponse {
	commit := machine.NewTransactionalCommit(req, c.image())
	in := machine.Transaction{ProducerID: req.ProducerID, ProducerEpoch: req.ProducerEpoch}
	s, err := c.runtime.For(ctx, req.Group)
	if err == nil {
		in.VerifiedAt, err = verify()
	}
	if err == nil {
		err = s.do(ctx, func(step *machine.Step) error { return step.TxnOffsetCommit(commit, in) })
	}
	resp := &kmsg.TxnOffsetCommitResponse{Version: req.Version}
	for _, answered := range commit.Response(err).Topics {
		topic := kmsg.TxnOffsetCommitResponseTopic{Topic: answered.Topic, TopicID: answered.TopicID}
		for _, partition := range answered.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(partition))
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

// AppendTxnMarker appends a transaction marker to a partition of __consumer_offsets, and commits or
// discards the producer's pending offsets. It returns the offset that the caller must wait for the
// high watermark to reach.
func (c *Coordinator) AppendTxnMarker(ctx context.Context, partition int32, marker batch.Marker) (end int64, err error) {
	s, err := c.runtime.At(ctx, partition)
	if err != nil {
		return 0, err
	}
	err = s.runtime.Update(func(log coordinator.Appender) (err error) {
		_, before := log.Bounds()
		// The log does not grow for a marker that it already has. Applying such a duplicate would end
		// the producer's next transaction.
		if end, err = log.Append(marker.Batch()); err == nil && end > before {
			s.machine.ApplyTxnMarker(marker.ProducerID, marker.Commit, end)
		}
		return err
	})
	return end, err
}
