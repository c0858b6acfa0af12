package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// verifyTransaction asks the coordinator, once for the whole request, about the partitions in which the
// producer has no transaction open. From version 12 the write itself adds them to it.
func (p *pendingProduce) verifyTransaction(ctx context.Context, request *kmsg.ProduceRequest) {
	requested := txn.VerifyRequest{TransactionalID: *request.TransactionID, Add: request.Version >= 12}
	indexes := map[*kmsg.ProduceResponseTopicPartition]int{}
	for _, w := range p.writes {
		producer := txn.Producer{ID: w.batch.ProducerID(), Epoch: w.batch.ProducerEpoch()}
		inTransaction, _ := w.leader.ProducerTxnState(producer.ID, producer.Epoch)
		// A second producer in one request stays unenrolled, and is refused when it is appended.
		if w.batch.Transactional() && !inTransaction && (len(indexes) == 0 || producer == requested.Producer) {
			indexes[w.result] = len(requested.Partitions)
			requested.Producer, requested.Partitions = producer, append(requested.Partitions, txn.TopicPartition{Topic: w.topic, Partition: w.result.Partition})
		}
	}
	if len(indexes) == 0 {
		return
	}
	p.session.WakeFollowers()
	enrolled, failures := p.session.Transactions.VerifyOrAddPartitions(ctx, requested)
	p.filter(func(w *partitionWrite) error {
		i, wasAsked := indexes[w.result]
		if !wasAsked {
			return nil
		}
		w.verifiedAt = enrolled
		// Each such transaction has an epoch of its own, so a later sequence has overtaken a batch
		// that is about to be sent again.
		_, sequenced := w.leader.ProducerTxnState(requested.Producer.ID, requested.Producer.Epoch)
		if failures[i] == nil && requested.Add && !sequenced && w.batch.BaseSequence() != 0 {
			return kafkaerr.New(kerr.OutOfOrderSequenceNumber, "a transaction's first write to a partition has sequence 0, not %d", w.batch.BaseSequence())
		}
		return verificationError(failures[i], request.Version >= 11, kerr.NotEnoughReplicas)
	})
}
