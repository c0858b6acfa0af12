package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// unverifiedWrites are the writes of a request that need the transaction coordinator's consent.
type unverifiedWrites struct {
	request txn.VerifyRequest
	// indexes gives the position in request.Partitions of each write, which is known by its result.
	indexes map[*kmsg.ProduceResponseTopicPartition]int
}

// unverified finds the transactional writes to partitions in which the producer has no transaction open
// yet. It returns nil if there are none.
func (p *pendingProduce) unverified(request *kmsg.ProduceRequest) (u *unverifiedWrites) {
	if request.TransactionID == nil {
		return nil
	}
	for _, w := range p.writes {
		producer := txn.Producer{ID: w.batch.ProducerID(), Epoch: w.batch.ProducerEpoch()}
		if inTransaction, _ := w.leader.ProducerTxnState(producer.ID, producer.Epoch); inTransaction || !w.batch.Transactional() {
			continue
		}
		if u == nil {
			u = &unverifiedWrites{
				request: txn.VerifyRequest{TransactionalID: *request.TransactionID, Producer: producer, Add: request.Version >= 12},
				indexes: map[*kmsg.ProduceResponseTopicPartition]int{},
			}
		}
		// A second producer in one request stays unverified, and is refused when it is appended.
		if producer == u.request.Producer {
			u.indexes[w.result] = len(u.request.Partitions)
			u.request.Partitions = append(u.request.Partitions, txn.TopicPartition{Topic: w.topic, Partition: w.result.Partition})
		}
	}
	return u
}

// verifyTransaction asks the coordinator, in one call, whether the partitions belong to the producer's
// ongoing transaction. Without that, a late write could open a transaction that nobody ends. From version
// 12 of Produce, the call also adds the partitions to the transaction (KIP-890).
func (p *pendingProduce) verifyTransaction(ctx context.Context, request *kmsg.ProduceRequest, u *unverifiedWrites) {
	defer notify.BeginWait(ctx).EndWait()
	verifiedAt, failures := p.handler.transactions.VerifyOrAddPartitions(ctx, u.request)
	p.filter(func(w *partitionWrite) error {
		i, asked := u.indexes[w.result]
		if !asked {
			return nil
		}
		w.verifiedAt = verifiedAt
		// From version 12 each transaction has its own producer epoch, and so starts at sequence 0. A higher
		// sequence has overtaken a batch that the producer is about to send again.
		_, sequenced := w.leader.ProducerTxnState(u.request.Producer.ID, u.request.Producer.Epoch)
		if failures[i] == nil && u.request.Add && !sequenced && w.batch.BaseSequence() != 0 {
			return kafkaerr.New(kerr.OutOfOrderSequenceNumber, "a transaction's first write to a partition has sequence 0, not %d", w.batch.BaseSequence())
		}
		return verificationError(failures[i], request.Version >= 11, kerr.NotEnoughReplicas)
	})
}
