package web

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
)

const fetchBytes = 1 << 20

// scan calls visit with each committed record of a range until visit returns false. It decompresses
// with the broker's own code, which limits the memory that one batch can take; a consumer would not.
func (v *pageRequest) scan(topic kadm.TopicDetail, s offsetRange, visit func(batch.Record) bool) error {
	for more := true; more && s.from < s.end; {
		fetched, err := v.awaitFetch(topic, s)
		if errors.Is(err, admin.ErrNotDownloaded) || errors.Is(err, admin.ErrDownloadFailed) {
			v.reportError(fmt.Sprintf("partition %d cannot be read from offset %d on: ", s.partition, s.from), err)
			return nil
		}
		if errors.Is(err, kerr.CorruptMessage) {
			// The page still shows what comes before, and the other partitions.
			v.reportError("", admin.CorruptError(topic.Topic, s.partition, s.from))
			return nil
		}
		if err != nil || len(fetched.RecordBatches) == 0 {
			return err
		}
		aborted := slices.SortedFunc(slices.Values(fetched.AbortedTransactions), func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
		aborting := map[int64]bool{}
		for data := fetched.RecordBatches; more && len(data) > 0; {
			var b batch.Batch
			if b, data, err = batch.Next(data); err != nil || !b.ChecksumValid() {
				v.reportError("", admin.CorruptError(topic.Topic, s.partition, s.from))
				return nil
			}
			for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
				aborting[aborted[0].ProducerID] = true
			}
			if b.Control() {
				delete(aborting, b.ProducerID())
			} else if !b.Transactional() || !aborting[b.ProducerID()] {
				err = v.memory.Walk(b, func(r batch.Record) bool {
					more = r.Offset < s.from || r.Offset < s.end && visit(r)
					return more
				})
			}
			if s.from = b.LastOffset() + 1; err != nil {
				return err
			}
		}
	}
	return nil
}

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// awaitFetch waits for records that the leader must download, but leaves the page time for the other partitions.
func (v *pageRequest) awaitFetch(topic kadm.TopicDetail, s offsetRange) (kmsg.FetchResponseTopicPartition, error) {
	deadline, _ := v.ctx.Deadline()
	at := admin.FetchPosition{Leader: v.kafka.Broker(int(topic.Partitions[s.partition].Leader)), Topic: topic.Topic, Partition: s.partition, Offset: s.from}
	return at.Await(v.ctx, deadline.Add(-pageTimeout/3), func() (kmsg.FetchResponseTopicPartition, error) { return v.fetch(topic, s) })
}

func (v *pageRequest) fetch(topic kadm.TopicDetail, s offsetRange) (fetched kmsg.FetchResponseTopicPartition, err error) {
	const readCommitted = 1
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = s.partition, s.from, fetchBytes
	request.MaxBytes, request.IsolationLevel = fetchBytes, readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(v.ctx, v.kafka.Broker(int(topic.Partitions[s.partition].Leader)))
	if err != nil {
		return fetched, err
	}
	if len(response.Topics) == 0 {
		return fetched, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errors.New("its leader gave no answer"))
	}
	fetched = response.Topics[0].Partitions[0]
	return fetched, kerr.ErrorForCode(fetched.ErrorCode)
}
