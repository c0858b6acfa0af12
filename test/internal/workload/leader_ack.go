package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/history"
)

// leaderAckProducer returns the role of an acks=1 producer, which is not idempotent. It sends each record
// exactly once, so any duplicate is the broker's. It makes its own requests for that reason: franz-go's
// producer sends a batch again after a change of leader, even if it is told not to retry.
func leaderAckProducer(t topic) func(context.Context, *actor) error {
	return func(ctx context.Context, a *actor) error {
		client, err := kgo.NewClient(a.options(kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())...)
		if err != nil {
			return err
		}
		defer client.Close()
		var partitions sync.WaitGroup
		for _, p := range a.load.partitionsOf(t) {
			partitions.Go(func() { a.produceToLeader(ctx, client, p) })
		}
		partitions.Wait()
		return nil
	}
}

// produceToLeader sends one batch at a time to a partition. It stays with a leader until that one fails it, so
// it goes on writing to a leader that has been deposed and does not know it.
func (a *actor) produceToLeader(ctx context.Context, client *kgo.Client, p history.Partition) {
	var at *leadership
	for a.pace(ctx, produceInterval*time.Duration(a.load.Partitions)) {
		var err error
		if at == nil {
			at = new(leadership)
			*at, err = askLeadership(ctx, client, kmsg.MetadataRequestTopic{Topic: &p.Topic}, p.Index)
		}
		if err == nil {
			err = a.produceOnce(client.Broker(int(at.leader)), at.topicID, p)
		}
		if err != nil && ctx.Err() == nil {
			a.fail(err)
			at = nil
		}
	}
}

// produceOnce sends a batch of new records, and records their offsets if the leader acknowledges them.
func (a *actor) produceOnce(leader *kgo.Broker, topicID [16]byte, p history.Partition) error {
	values := make([]string, 1+rand.IntN(4))
	for i := range values {
		values[i] = a.next()
		a.record(history.Event{Kind: history.Send, Partition: p, Value: values[i], LeaderAck: true})
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = 1, int32(requestTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: p.Topic, TopicID: topicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.Index, Records: batchOf(values)}},
	}}
	ctx, cancel := operation()
	defer cancel()
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		a.recordProblem(errors.New("a produce response is not about the one partition of its request"))
		return nil
	}
	answer := response.Topics[0].Partitions[0]
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return err
	}
	for i, value := range values {
		a.succeed(history.Event{Kind: history.Ack, Partition: p, Value: value, Offset: answer.BaseOffset + int64(i)})
	}
	return nil
}

// batchOf encodes a record batch without a producer ID.
func batchOf(values []string) []byte {
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: int32(len(values) - 1), NumRecords: int32(len(values)),
	}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Value: payload(value), Headers: []kmsg.Header{{Key: label(nil, false), Value: []byte(value)}}}
		r.Length = int32(len(r.AppendTo(nil)) - 1) // a length of zero takes one byte
		batch.Records = r.AppendTo(batch.Records)
	}
	// The length and the checksum each cover everything that follows them.
	const lengthAt, checksumAt = 8, 17
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded[lengthAt+4:])))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}
