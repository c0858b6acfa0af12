package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A prebuiltProducer is one producer's connection to one leader.
type prebuiltProducer struct {
	wire               *brokerConn
	schedule           *schedule
	window             int
	producerPartitions []*producerPartition
	byPartition        map[int32]*producerPartition
	request            kmsg.ProduceRequest // has one partition for each producerPartition, in the same order
	response           kmsg.ProduceResponse

	batchBytes   int64
	acknowledged atomic.Int64 // records, over all runs
}

func newPrebuiltProducer(topic string, window int, producerPartitions []*producerPartition, wire *brokerConn, schedule *schedule) *prebuiltProducer {
	partitions := make([]kmsg.ProduceRequestTopicPartition, len(producerPartitions))
	byPartition := map[int32]*producerPartition{}
	for i, each := range producerPartitions {
		partitions[i].Partition, byPartition[each.partition] = each.partition, each
	}
	return &prebuiltProducer{
		wire: wire, schedule: schedule, window: window, producerPartitions: producerPartitions, byPartition: byPartition,
		request: kmsg.ProduceRequest{
			Version: produceVersion, Acks: -1, TimeoutMillis: 60_000,
			Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: partitions}},
		},
		response: kmsg.ProduceResponse{Version: produceVersion},
	}
}

func (p *prebuiltProducer) round() int64 {
	return int64(len(p.producerPartitions)) * int64(p.producerPartitions[0].count)
}

func (p *prebuiltProducer) run(ctx context.Context, start, end time.Duration, records int64) (sent int64, err error) {
	err = p.wire.during(ctx, func() error {
		for turn := int64(0); sent < records; turn++ {
			if err := p.readAcks(p.window - 1); err != nil {
				return err
			}
			due, ok := p.schedule.await(start, end, turn)
			if !ok {
				break
			}
			if err := p.send(due); err != nil {
				return err
			}
			sent += p.round()
		}
		return p.readAcks(0)
	})
	return sent, err
}

func (p *prebuiltProducer) send(due time.Duration) error {
	for i, each := range p.producerPartitions {
		p.request.Topics[0].Partitions[i].Records = each.next(due)
		p.batchBytes += int64(len(each.batch))
		if p.schedule.paced() {
			each.due = append(each.due, due)
		}
	}
	return p.wire.send(&p.request)
}

// readAcks reads acknowledgements until only that many requests are outstanding.
func (p *prebuiltProducer) readAcks(outstanding int) error {
	for p.wire.outstanding() > outstanding {
		if err := p.wire.receive(&p.response); err != nil {
			return err
		}
		answered := 0
		for _, topic := range p.response.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					return fmt.Errorf("producing to partition %d: %w", partition.Partition, err)
				}
				source := p.byPartition[partition.Partition]
				if source == nil {
					return fmt.Errorf("partition %d was acknowledged but not written to", partition.Partition)
				}
				source.acknowledgedAt = append(source.acknowledgedAt, partition.BaseOffset)
				answered++
			}
		}
		if answered != len(p.producerPartitions) {
			return fmt.Errorf("%d of %d batches were acknowledged", answered, len(p.producerPartitions))
		}
		p.acknowledged.Add(p.round())
	}
	return nil
}

func (p *prebuiltProducer) collect(result *Result) {
	result.BatchBytes += p.batchBytes
	p.batchBytes = 0
}

func (p *prebuiltProducer) close() {
	p.wire.close()
	p.schedule.close()
}
