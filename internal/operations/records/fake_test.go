package records

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
)

// fakeLog is a partition as its leader serves it.
type fakeLog struct {
	batches []fakeBatch
	aborted []fakeAbort
	// committed has what a consumer of committed records gets from offset 0 on.
	committed  []*kgo.Record
	start, end int64
	// open counts the offsets of an open transaction after end.
	open int64
}

type fakeBatch struct {
	batch.Batch
	endsSegment, corrupt bool
}

type fakeAbort struct{ producer, first, marker int64 }

func (l *fakeLog) add(b batch.Batch) {
	b.AssignOffsets(l.end, 0)
	l.batches, l.end = append(l.batches, fakeBatch{Batch: b}), b.LastOffset()+1
}

func (l *fakeLog) write(records ...*kgo.Record) {
	for i, record := range records {
		record.Offset = l.end + int64(i)
	}
	l.add(encodeBatch(records))
	l.committed = append(l.committed, records...)
}

// transact writes each record in a batch of its own, and then a marker.
func (l *fakeLog) transact(commit bool, records ...*kgo.Record) {
	const producer = 7
	first := l.end
	for _, record := range records {
		record.Offset = l.end
		b := batch.Batch(encodeBatch([]*kgo.Record{record}))
		b.SetTransaction(producer, 0, 0)
		l.add(b)
	}
	if commit {
		l.committed = append(l.committed, records...)
	} else {
		l.aborted = append(l.aborted, fakeAbort{producer, first, l.end})
	}
	l.add(batch.Marker{ProducerID: producer, Commit: commit}.Batch())
}

func (l *fakeLog) offsetFor(timestamp int64, isolation int8) int64 {
	switch {
	case timestamp == admin.Latest && isolation != readCommitted:
		return l.end + l.open
	case timestamp == admin.Latest:
		return l.end
	case timestamp < 0:
		return l.start
	}
	for _, record := range l.committed {
		if record.Offset >= l.start && record.Timestamp.UnixMilli() >= timestamp {
			return record.Offset
		}
	}
	return -1
}

func (l *fakeLog) fetch(asked kmsg.FetchRequestTopicPartition, atLeastOne bool) kmsg.FetchResponseTopicPartition {
	answer := kmsg.FetchResponseTopicPartition{Partition: asked.Partition, LastStableOffset: l.end, HighWatermark: l.end + l.open}
	if asked.FetchOffset < l.start || asked.FetchOffset > l.end {
		answer.ErrorCode = kerr.OffsetOutOfRange.Code
		return answer
	}
	for _, b := range l.batches {
		if b.LastOffset() < asked.FetchOffset {
			continue
		}
		first := len(answer.RecordBatches) == 0
		if b.corrupt && first {
			answer.ErrorCode = kerr.CorruptMessage.Code
		}
		if b.corrupt || len(answer.RecordBatches)+len(b.Batch) > int(asked.PartitionMaxBytes) && (!first || !atLeastOne) {
			break
		}
		if answer.RecordBatches = append(answer.RecordBatches, b.Batch...); b.endsSegment {
			break
		}
	}
	for _, abort := range l.aborted {
		if abort.marker >= asked.FetchOffset {
			answer.AbortedTransactions = append(answer.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: abort.producer, FirstOffset: abort.first})
		}
	}
	return answer
}

// fakeTopic has three leaders, which take its partitions in turn.
type fakeTopic struct {
	logs []*fakeLog
	dead []int32
	// produce answers a write to a partition. Its error loses the response.
	produce            func(partition int32, records batch.Batch) (kmsg.ProduceResponseTopicPartition, error)
	requests, received atomic.Int64
}

func newFakeTopic(partitions int) *fakeTopic {
	f := new(fakeTopic)
	for range partitions {
		f.logs = append(f.logs, new(fakeLog))
	}
	return f
}

func (f *fakeTopic) topic() topic {
	t := topic{name: "t", id: [16]byte{1}, broker: func(id int32) kmsg.Requestor { return fakeLeader{f, id} }}
	for partition := range f.logs {
		t.leaders = append(t.leaders, int32(partition%3))
	}
	return t
}

// read returns a page that may take the given time.
func (f *fakeTopic) read(q Query, budget time.Duration) (Page, error) {
	r, err := newReader(f.topic(), nil, q, time.Now())
	if err != nil {
		return Page{}, err
	}
	r.budget = budget
	err = r.read(context.Background())
	return r.page(q.Order), err
}

type fakeLeader struct {
	*fakeTopic
	id int32
}

func (l fakeLeader) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	if l.requests.Add(1); slices.Contains(l.dead, l.id) {
		return nil, errors.New("dead")
	}
	switch request := request.(type) {
	case *kmsg.ListOffsetsRequest:
		var answers []kmsg.ListOffsetsResponseTopicPartition
		for _, p := range request.Topics[0].Partitions {
			answers = append(answers, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: l.logs[p.Partition].offsetFor(p.Timestamp, request.IsolationLevel)})
		}
		return &kmsg.ListOffsetsResponse{Version: 10, Topics: []kmsg.ListOffsetsResponseTopic{{Topic: request.Topics[0].Topic, Partitions: answers}}}, nil
	case *kmsg.FetchRequest:
		var answers []kmsg.FetchResponseTopicPartition
		total := 0
		for _, p := range request.Topics[0].Partitions {
			answer := l.logs[p.Partition].fetch(p, total == 0)
			answers, total = append(answers, answer), total+len(answer.RecordBatches)
		}
		l.received.Add(int64(total))
		return &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: answers}}}, nil
	case *kmsg.ProduceRequest:
		var answers []kmsg.ProduceResponseTopicPartition
		for _, p := range request.Topics[0].Partitions {
			answer, err := l.produce(p.Partition, p.Records)
			if err != nil {
				return nil, err
			}
			answer.Partition = p.Partition
			answers = append(answers, answer)
		}
		return &kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: answers}}}, nil
	}
	return request.ResponseKind(), nil
}
