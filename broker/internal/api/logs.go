package api

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// logHandler answers the requests, other than Produce and Fetch, that concern the replicas on this broker.
type logHandler struct {
	image    func() *metadata.Image
	replicas *replication.ReplicaManager
	logs     *storage.LogManager
	logger   *zap.Logger
}

// parallelDeletions is how many partitions of one DeleteRecords request wait for their followers at once.
const parallelDeletions = 64

// deleteRecords raises the log start offsets of partitions (KIP-107).
func (h *logHandler) deleteRecords(ctx context.Context, c *caller, request *kmsg.DeleteRecordsRequest) *kmsg.DeleteRecordsResponse {
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	type deletion struct {
		leader *replication.Leader
		offset int64
		result *kmsg.DeleteRecordsResponseTopicPartition
	}
	var deletions []deletion
	var events []audit.Event
	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range request.Topics {
		results := make([]kmsg.DeleteRecordsResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			leader, err := h.leaderToTrim(ctx, c, topic.Topic, partition.Partition)
			results[i] = kmsg.DeleteRecordsResponseTopicPartition{Partition: partition.Partition, LowWatermark: -1, ErrorCode: kafkaerr.Code(err)}
			if err != nil {
				continue
			}
			offset := partition.Offset
			if offset == -1 { // It is resolved here, so that no more is deleted than the audit trail says.
				offset = leader.HighWatermark()
			}
			deletions = append(deletions, deletion{leader, offset, &results[i]})
			if start := leader.LogStartOffset(); offset > start {
				events = addTopicChange(events, topic.Topic,
					audit.Change{Name: fmt.Sprintf("partition %d log start offset", partition.Partition), Old: offsetText(start), New: offsetText(offset)})
			}
		}
		response.Topics = append(response.Topics, kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic, Partitions: results})
	}
	unrecorded := c.beginChanges(ctx, audit.Offsets, events...)
	var running errgroup.Group
	running.SetLimit(parallelDeletions)
	for _, d := range deletions {
		running.Go(func() error {
			err := unrecorded
			if err == nil {
				d.result.LowWatermark, err = d.leader.DeleteRecords(ctx, d.offset)
			}
			d.result.ErrorCode = kafkaerr.Code(err)
			return nil
		})
	}
	_ = running.Wait() // Each error is in its partition's result.
	return response
}

// leaderToTrim returns a partition that this broker leads, if the caller may delete its records.
func (h *logHandler) leaderToTrim(ctx context.Context, c *caller, topic string, partition int32) (*replication.Leader, error) {
	if err := c.authorize(opDelete, auth.Topic(topic)); err != nil {
		return nil, err
	}
	image := h.image()
	if internaltopic.IsAt(topic, image.Cluster().Level) {
		return nil, kerr.InvalidTopicException
	}
	return findLeader(ctx, h.replicas, image, topic, partition, -1)
}

func (h *logHandler) describeProducers(ctx context.Context, c *caller, request *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	response := kmsg.NewPtrDescribeProducersResponse()
	described := map[topicPartition]bool{} // Repeats are dropped, or a small request could get a huge response.
	for _, topic := range request.Topics {
		results := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			if p := (topicPartition{topic.Topic, index}); !described[p] {
				described[p] = true
				results.Partitions = append(results.Partitions, h.producersOf(ctx, c, p))
			}
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (h *logHandler) producersOf(ctx context.Context, c *caller, partition topicPartition) kmsg.DescribeProducersResponseTopicPartition {
	result := kmsg.DescribeProducersResponseTopicPartition{Partition: partition.index}
	producers, err := h.localProducers(ctx, c, partition)
	if err != nil {
		result.ErrorCode, result.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
		return result
	}
	for _, p := range producers {
		result.ActiveProducers = append(result.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.CurrentTxnFirstOffset,
		})
	}
	return result
}

// localProducers returns the producer state of a replica. It answers for a follower too, because
// kafka-transactions searches all of one broker's replicas.
func (h *logHandler) localProducers(ctx context.Context, c *caller, partition topicPartition) ([]storage.ProducerState, error) {
	if err := c.authorize(opRead, auth.Topic(partition.topic)); err != nil {
		return nil, err
	}
	topic := h.image().TopicNamed(partition.topic)
	if topic == nil {
		return nil, unknownTopic(partition.topic)
	}
	return h.replicas.Producers(ctx, metadata.TopicIDPartition{Topic: topic.ID, Partition: partition.index})
}
