package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/batch"
)

const (
	// sweepTopics is how many topics a Sweep writes at a time. It does not grow with the cluster, so that the
	// client's cost for each partition is the same at every size.
	sweepTopics       = 4
	sweepRetryDelay   = 20 * time.Millisecond
	sweepTimeoutMs    = 30_000
	sweepRecordLength = 100
)

// A Sweep writes one record to every partition of many topics, again and again. It keeps no state for each
// partition, as a client library would. Each write must get the next offset, which shows that no earlier
// record is lost or stored twice.
type Sweep struct {
	options    []kgo.Opt
	topics     []string
	partitions int32
	producerID int64
	// written counts the records of each partition.
	written int32
}

// NewSweep returns a Sweep over empty topics that each have that many partitions.
func NewSweep(ctx context.Context, topics []string, partitions int32, options []kgo.Opt) (*Sweep, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	id, err := newProducerID(ctx, client)
	options = append([]kgo.Opt{kgo.RequestRetries(0), kgo.ProduceRequestTimeout(sweepTimeoutMs * time.Millisecond)}, options...)
	return &Sweep{options: options, topics: topics, partitions: partitions, producerID: id}, err
}

// Write returns once every partition has acknowledged one more record.
func (s *Sweep) Write(ctx context.Context) error {
	client, err := kgo.NewClient(s.options...)
	if err != nil {
		return err
	}
	defer client.Close()
	record := batch.Build([]batch.Record{{Timestamp: time.Now().UnixMilli(), Value: randomValue(sweepRecordLength)}})
	record.SetProducer(s.producerID, 0, s.written)
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(sweepTopics)
	for _, topic := range s.topics {
		writers.Go(func() error { return s.writeTopic(ctx, client, topic, record) })
	}
	err = writers.Wait()
	s.written++
	return err
}

var errWrongOffset = errors.New("a record is lost or repeated")

func (s *Sweep) writeTopic(ctx context.Context, client *kgo.Client, topic string, record batch.Batch) error {
	acknowledged := make([]bool, s.partitions)
	for {
		err := s.writeRest(ctx, client, topic, record, acknowledged)
		if err == nil || errors.Is(err, errWrongOffset) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("writing to %s: %w", topic, err)
		case <-time.After(sweepRetryDelay):
		}
	}
}

// writeRest sends each leader one request for its partitions that have not acknowledged the record.
func (s *Sweep) writeRest(ctx context.Context, client *kgo.Client, topic string, record batch.Batch, acknowledged []bool) error {
	described, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).RequestWith(ctx, client)
	if err != nil {
		return err
	}
	if len(described.Topics) != 1 || len(described.Topics[0].Partitions) != len(acknowledged) {
		return errors.New("the topic is not described")
	}
	byLeader := map[int32][]kmsg.ProduceRequestTopicPartition{}
	for _, p := range described.Topics[0].Partitions {
		if !acknowledged[p.Partition] {
			byLeader[p.Leader] = append(byLeader[p.Leader], kmsg.ProduceRequestTopicPartition{Partition: p.Partition, Records: record})
		}
	}
	results := make(chan error, len(byLeader))
	for leader, partitions := range byLeader {
		request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: sweepTimeoutMs, Topics: []kmsg.ProduceRequestTopic{
			{Topic: topic, TopicID: described.Topics[0].TopicID, Partitions: partitions},
		}}
		go func() { results <- s.produce(ctx, client.Broker(int(leader)), request, acknowledged) }()
	}
	for range byLeader {
		err = errors.Join(err, <-results)
	}
	return err
}

func (s *Sweep) produce(ctx context.Context, leader *kgo.Broker, request *kmsg.ProduceRequest, acknowledged []bool) error {
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != len(request.Topics[0].Partitions) {
		return errors.New("the response leaves out partitions")
	}
	for _, p := range response.Topics[0].Partitions {
		switch {
		case p.ErrorCode != 0:
			err = kerr.ErrorForCode(p.ErrorCode)
		case p.BaseOffset != int64(s.written):
			return fmt.Errorf("%w: partition %d of %s gave offset %d to record %d", errWrongOffset, p.Partition, request.Topics[0].Topic, p.BaseOffset, s.written)
		default:
			acknowledged[p.Partition] = true
		}
	}
	return err
}
