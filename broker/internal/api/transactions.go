package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/statelog"
	"github.com/ikada-io/ikada/broker/internal/txn"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/refusal"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// transactionCode gives clients that do not know PRODUCER_FENCED the error that it replaced.
func transactionCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return refusal.Code(err)
}

// enrolmentError turns the coordinator's refusal into one that a writing client understands. All
// that passes by itself becomes retry.
func enrolmentError(err error, knowsAbortable bool, retry *kerr.Error) error {
	kind := kerr.TypedErrorForCode(transactionCode(err, false))
	switch {
	case err == nil:
		return nil
	case kind == kerr.TransactionAbortable && !knowsAbortable:
		kind = kerr.InvalidTxnState
	case kind.Retriable || kind == kerr.ConcurrentTransactions:
		return refusal.New(retry, "the transaction's coordinator cannot confirm it yet: %v", err)
	}
	return refusal.New(kind, "%v", err)
}

// enrol asks the coordinator, once for the whole request, about the partitions in which the
// producer has no transaction open. From version 12 the write itself adds them to it.
func (p *production) enrol(ctx context.Context, request *kmsg.ProduceRequest) {
	asked := txn.Enrolment{ID: *request.TransactionID, Add: request.Version >= 12}
	places := map[*kmsg.ProduceResponseTopicPartition]int{}
	for _, w := range p.writes {
		producer := txn.Producer{ID: w.batch.ProducerID(), Epoch: w.batch.ProducerEpoch()}
		inTransaction, _ := w.leader.Standing(producer.ID, producer.Epoch)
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
		_, sequenced := w.leader.Standing(asked.Producer.ID, asked.Producer.Epoch)
		if failures[i] == nil && asked.Add && !sequenced && w.batch.BaseSequence() != 0 {
			return refusal.New(kerr.OutOfOrderSequenceNumber, "a transaction's first write to a partition has sequence 0, not %d", w.batch.BaseSequence())
		}
		return enrolmentError(failures[i], request.Version >= 11, kerr.NotEnoughReplicas)
	})
}

func (s *session) authorizeOffsetsInTxn(transactionalID, group string) error {
	if err := s.authorize(opWrite, auth.Transaction(transactionalID)); err != nil {
		return err
	}
	return s.authorize(opRead, auth.Group(group))
}

// offsetsPartition is where a group's offsets are written, and so what a transaction enrols for it.
func (s *Service) offsetsPartition(ctx context.Context, group string) (txn.Partition, error) {
	s.createMissing(ctx, []string{metadata.OffsetsTopic})
	topic := s.Node.Image().TopicNamed(metadata.OffsetsTopic)
	if topic == nil {
		return txn.Partition{}, kerr.CoordinatorNotAvailable
	}
	return txn.Partition{Topic: topic.Name, Index: statelog.PartitionFor(group, topic.PartitionCount)}, nil
}

// Mark appends a marker to a partition that this broker leads, and returns the wait for its commit.
func (s *Service) Mark(ctx context.Context, p txn.Partition, marker batch.Marker) (committed func(context.Context) error, err error) {
	leader, err := s.leader(ctx, p.Topic, p.Index, -1)
	if err != nil {
		return nil, err
	}
	var end int64
	if p.Topic == metadata.OffsetsTopic {
		end, err = s.Groups.Mark(ctx, p.Index, marker)
	} else {
		var wakeups replication.Wakeups
		defer wakeups.Send()
		appended, appendErr := leader.Append(marker.Batch(), replication.AckAll, &wakeups)
		end, err = appended.End, appendErr
	}
	// If the groups wrote in a later epoch than leader's, this wait fails, and the marker is sent again.
	return func(ctx context.Context) error { return leader.Await(ctx, end, replication.AckAll) }, err
}
