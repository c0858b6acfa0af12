package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// The client refuses batch limits outside these.
const (
	MinBatchBytes = 512
	maxBatchBytes = 96 << 20
)

const defaultMaxBytes = 1 << 20

// ProducerOptions are for a client that writes records of up to maxBytes to a topic. It is idempotent, and waits
// for every in-sync replica. A record's partition must be one of the topic's, or AnyPartition.
func ProducerOptions(topic string, maxBytes int, codec kgo.CompressionCodec) []kgo.Opt {
	return []kgo.Opt{
		kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(partitioner{}), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(int32(max(maxBytes, MinBatchBytes))), kgo.MaxBufferedBytes(max(2*maxBytes, 32<<20)),
	}
}

// MaxMessageBytes returns how large a record of a topic may be. It is 1 MiB for a user who may not see the topic's settings.
// It does not ask for such a user, because the broker would record a denial.
func MaxMessageBytes(ctx context.Context, c *operations.Cluster, topic kadm.TopicDetail) (int, error) {
	if !slices.Contains(topic.AuthorizedOperations, kmsg.ACLOperationDescribeConfigs) {
		return defaultMaxBytes, nil
	}
	configs, err := c.TopicConfigs(ctx, topic.Topic)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return defaultMaxBytes, nil
	}
	if err != nil {
		return 0, err
	}
	for _, config := range configs {
		if config.Key == "max.message.bytes" {
			limit, err := strconv.Atoi(config.MaybeValue())
			return min(limit, maxBatchBytes), err
		}
	}
	return 0, fmt.Errorf("the broker gives no max.message.bytes for topic %q", topic.Topic)
}
