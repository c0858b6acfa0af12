package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// enrol asks the coordinator, once for the whole request, about the partitions in which the
// producer has no transaction open. From version 12 the write itself adds them to it.
func (p *production) enrol(ctx context.Context, request *kmsg.ProduceRequest) {
	asked := txn.Enrolment{ID: *request.TransactionID, Add: request.Version >= 12}
	places := map[*kmsg.ProduceResponseTopicPartition]int{}
	for _, w := range p.writes {
		producer := txn.Producer{ID: w.batch.ProducerID(), Epoch: w.batch.ProducerEpoch()}
		inTransaction, _ := w.leader.ProducerTxnState(producer.ID, producer.Epoch)
		// A second producer in one request stays unenrolled, and is refused when it is appended.
		if w.batch.Transactional() && !inTransaction && (len(places) == 0 || producer == asked.Producer) {
			places[w.result] = len(asked.Partitions)
			asked.Producer, asked.Partitions = producer, append(asked.Partitions, txn.Partition{Topic: w.topic, Index: w.result.Partition})
		}
	}
	if len(places) == 0 {
		return
	}
	p.session.Pause()
	enrolled, failures := p.session.Transactions.Enrol(ctx, asked)
	p.filter(func(w *write) error {
		i, wasAsked := places[w.result]
		if !wasAsked {
			return nil
		}
		w.enrolled = enrolled
		// Each such transaction has an epoch of its own, so a later sequence has overtaken a batch
		// that is about to be sent again.
		_, sequenced := w.leader.ProducerTxnState(asked.Producer.ID, asked.Producer.Epoch)
		if failures[i] == nil && asked.Add && !sequenced && w.batch.BaseSequence() != 0 {
			return kafkaerr.New(kerr.OutOfOrderSequenceNumber, "a transaction's first write to a partition has sequence 0, not %d", w.batch.BaseSequence())
		}
		return enrolmentError(failures[i], request.Version >= 11, kerr.NotEnoughReplicas)
	})
}
