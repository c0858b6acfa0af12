package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

const (
	// firstBatchBytes suits the default max.message.bytes. A batch that a topic refuses as too large is split.
	firstBatchBytes = 1_000_000
	// electionWait is how long Write waits for a partition to get a leader.
	electionWait = 3 * time.Second
	// replicaWait is how long a leader may wait for its followers.
	replicaWait = 10 * time.Second
)

// The outcomes of a record.
const (
	Written    = "written"
	NotWritten = "not-written"
	Unknown    = "unknown"
)

// Receipt says what has become of one record.
type Receipt struct {
	Outcome   string `json:"outcome" enum:"written,not-written,unknown" doc:"A record that is not-written can safely be sent again. One that is unknown may yet be stored, so sending it again may duplicate it."`
	Partition int32  `json:"partition"`
	Offset    *int64 `json:"offset" doc:"Null unless the record was written."`
	// Err is nil if the record was written.
	Err error `json:"-"`
}

// Write writes records to a topic that exists, and waits for every in-sync replica. It returns a receipt for each, in
// order. Those of a partition are written in order, and none after one that has failed. An error means that none was sent.
//
// It uses no producer ID, because a partition remembers only so many, and each call would take one. Instead it sends a
// batch again only if the batch cannot have been appended.
func Write(ctx context.Context, c *operations.Cluster, name string, inputs []Input) ([]Receipt, error) {
	t, err := lookUp(ctx, c, name)
	if err != nil {
		return nil, err
	}
	return write(ctx, t, inputs, func() (topic, error) { return lookUp(ctx, c, name) })
}

// backlog holds the records of one partition that have no outcome yet.
type backlog struct {
	partition int32
	records   []*kgo.Record
	receipts  []*Receipt
	// most bounds the records of a batch.
	most int
	// obstacle is why the last attempt appended nothing, if another may succeed.
	obstacle error
}

func write(ctx context.Context, t topic, inputs []Input, lookUpAgain func() (topic, error)) ([]Receipt, error) {
	receipts := make([]Receipt, len(inputs))
	backlogs, err := t.assign(inputs, receipts)
	if err != nil {
		return nil, err
	}
	for giveUp := time.Now().Add(electionWait); ; {
		t.sendAll(ctx, backlogs)
		if backlogs = slices.DeleteFunc(backlogs, (*backlog).isDone); len(backlogs) == 0 {
			return receipts, nil
		}
		if time.Now().After(giveUp) || !notify.Sleep(ctx, operations.RetryPause, nil) {
			break
		}
		if newer, err := lookUpAgain(); err == nil && newer.id == t.id && len(newer.leaders) >= len(t.leaders) {
			t = newer
		}
	}
	for _, b := range backlogs {
		b.fail(0, b.obstacle)
	}
	return receipts, nil
}

// assign checks every record, and gives it its partition.
func (t topic) assign(inputs []Input, receipts []Receipt) (backlogs []*backlog, err error) {
	var led []int32
	for partition, leader := range t.leaders {
		if leader >= 0 {
			led = append(led, int32(partition))
		}
	}
	chooser, now, byPartition := partitioner{}.ForTopic(t.name), time.Now(), map[int32]*backlog{}
	for i, input := range inputs {
		record, err := input.Record()
		if err == nil && record.Partition != AnyPartition {
			err = t.check(record.Partition)
		}
		if err == nil && input.TimestampMs != nil && *input.TimestampMs < -1 {
			err = errors.New("its timestamp is negative")
		}
		if err != nil {
			return nil, operations.Invalid("record %d of %d is not valid, so none was written: %v", i+1, len(inputs), err)
		}
		if input.TimestampMs == nil {
			record.Timestamp = now
		}
		if chooser.RequiresConsistency(record) || len(led) == 0 {
			record.Partition = int32(chooser.Partition(record, len(t.leaders)))
		} else {
			record.Partition = led[chooser.Partition(record, len(led))]
		}
		b := byPartition[record.Partition]
		if b == nil {
			b = &backlog{partition: record.Partition, most: len(inputs)}
			byPartition[b.partition], backlogs = b, append(backlogs, b)
		}
		receipts[i].Partition = b.partition
		b.records, b.receipts = append(b.records, record), append(b.receipts, &receipts[i])
	}
	return backlogs, nil
}

// sendAll returns once each backlog is done or has an obstacle.
func (t topic) sendAll(ctx context.Context, backlogs []*backlog) {
	byLeader := map[int32][]*backlog{}
	for _, b := range backlogs {
		if b.obstacle = admin.ErrNoLeader; t.leaders[b.partition] >= 0 {
			byLeader[t.leaders[b.partition]] = append(byLeader[t.leaders[b.partition]], b)
		}
	}
	var sending sync.WaitGroup
	for leader, own := range byLeader {
		sending.Go(func() {
			// A request that is lost leaves its records in doubt, so none goes to a leader that is already dead.
			obstacle := t.probe(ctx, leader)
			for _, b := range own {
				b.obstacle = obstacle
			}
			for throttle := time.Duration(0); ; {
				if own = slices.DeleteFunc(own, func(b *backlog) bool { return b.isDone() || b.obstacle != nil }); len(own) == 0 {
					return
				}
				throttle = t.send(ctx, leader, own, throttle)
			}
		})
	}
	sending.Wait()
}

// probe fails unless a leader answers a request that changes nothing.
func (t topic) probe(ctx context.Context, leader int32) error {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	if _, err := request.RequestWith(ctx, t.broker(leader)); err != nil {
		return admin.LeaderSilent(leader)
	}
	return nil
}

// send writes the next batch of each backlog. It takes the throttle time of the leader's last response, and returns the next.
func (t topic) send(ctx context.Context, leader int32, backlogs []*backlog, throttle time.Duration) time.Duration {
	refusal := ctx.Err()
	if throttle > maxThrottle {
		refusal = kafkaerr.New(kerr.ThrottlingQuotaExceeded, "the quota for writing (producer_byte_rate) is used up; try again in %v", throttle)
	}
	if refusal != nil {
		for _, b := range backlogs {
			b.fail(0, refusal)
		}
		return 0
	}
	asked := kmsg.ProduceRequestTopic{Topic: t.name, TopicID: t.id}
	for _, b := range backlogs {
		asked.Partitions = append(asked.Partitions, kmsg.ProduceRequestTopicPartition{Partition: b.partition, Records: encodeBatch(b.records[:b.batchLength()])})
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis, request.Topics = -1, int32(replicaWait.Milliseconds()), []kmsg.ProduceRequestTopic{asked}
	answers := map[int32]kmsg.ProduceResponseTopicPartition{}
	if response, err := request.RequestWith(ctx, t.broker(leader)); err == nil && len(response.Topics) == 1 {
		throttle = time.Duration(response.ThrottleMillis) * time.Millisecond
		for _, answer := range response.Topics[0].Partitions {
			answers[answer.Partition] = answer
		}
	}
	for _, b := range backlogs {
		if answer, answered := answers[b.partition]; answered {
			b.applyAnswer(answer)
		} else {
			b.fail(b.batchLength(), admin.LeaderSilent(leader))
		}
	}
	return throttle
}

func (b *backlog) isDone() bool { return len(b.records) == 0 }

// batchLength is the number of records in the next batch.
func (b *backlog) batchLength() int {
	size := 0
	for i, record := range b.records {
		if size += encodedSize(record); i == b.most || i > 0 && size > firstBatchBytes {
			return i
		}
	}
	return len(b.records)
}

// beforeAppend are the errors that a leader gives only before it appends a batch. After any other, it may have.
var beforeAppend = []*kerr.Error{
	kerr.TopicAuthorizationFailed, kerr.InvalidTopicException, kerr.PolicyViolation, kerr.ThrottlingQuotaExceeded, kerr.NotEnoughReplicas,
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.CorruptMessage,
}

// applyAnswer takes the leader's answer to the next batch.
func (b *backlog) applyAnswer(answer kmsg.ProduceResponseTopicPartition) {
	sent, code := b.batchLength(), kerr.TypedErrorForCode(answer.ErrorCode)
	if code == nil {
		for i, receipt := range b.receipts[:sent] {
			receipt.Outcome, receipt.Offset = Written, new(answer.BaseOffset+int64(i))
		}
		b.records, b.receipts = b.records[sent:], b.receipts[sent:]
		return
	}
	err := operations.ResponseError(answer.ErrorCode, answer.ErrorMessage)
	// An Ikada broker gives the log's start offset with every error that arises after it has found itself to be the leader.
	reachedLog := answer.LogStartOffset >= 0
	switch {
	case (code == kerr.MessageTooLarge || code == kerr.RecordListTooLarge) && sent > 1:
		b.most = sent / 2
	case !reachedLog && code.Retriable:
		b.obstacle = err
	case !reachedLog || slices.Contains(beforeAppend, code):
		b.fail(0, err)
	default:
		b.fail(sent, err)
	}
}

// fail ends the backlog. Its first inDoubt records may have been appended.
func (b *backlog) fail(inDoubt int, cause error) {
	err := fmt.Errorf("cannot write to partition %d: %w", b.partition, cause)
	for i, receipt := range b.receipts {
		if receipt.Outcome, receipt.Err = NotWritten, err; i < inDoubt {
			receipt.Outcome = Unknown
		}
	}
	b.records, b.receipts = nil, nil
}
