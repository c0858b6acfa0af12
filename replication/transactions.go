package replication

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// NotVerified is the time of enrolment of a write for which the coordinator was not asked.
const NotVerified int64 = -2

// ProducerTxnState reports whether a producer has a transaction open here, so that its writes need no
// word from its coordinator, and whether the partition knows its sequence in this epoch.
func (l *Leader) ProducerTxnState(producerID int64, epoch int16) (inTransaction, sequenced bool) {
	p, known := l.partition.log.Producer(producerID)
	known = known && p.Epoch == epoch
	return known && p.CurrentTxnFirstOffset >= 0, known && p.LastSequence >= 0
}

// HasRoomFor reports whether the partition knows a producer, or else fewer than limit.
func (l *Leader) HasRoomFor(producerID int64, limit int) bool {
	return l.partition.log.HasRoomFor(producerID, limit)
}

// AppendTransactional is Append for a batch of a transaction. Unless that is open here, enrolled is
// the coordinator's time at which it included the partition. A marker from after that time has
// ended the transaction, and nothing would end a write that followed it.
func (l *Leader) AppendTransactional(b batch.Batch, enrolled int64, acks Acks) (storage.AppendInfo, error) {
	return l.appendTransactional(b, enrolled, acks, nil)
}

func (l *Leader) appendTransactional(b batch.Batch, enrolled int64, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	p, known := l.partition.log.Producer(b.ProducerID())
	continues, outdated := known && p.CurrentTxnFirstOffset >= 0, known && b.ProducerEpoch() < p.Epoch
	if !continues && !outdated && (enrolled == NotVerified || known && p.MarkerTimestamp > enrolled) {
		return storage.AppendInfo{}, l.unlessResigned(kafkaerr.New(kerr.InvalidTxnState, "the transaction of producer %d has ended", b.ProducerID()))
	}
	return l.append(b, acks, burst)
}

// AbortMarker is the marker with which an operator ends a producer's open transaction. Its time
// is the earliest that is not taken for a repeat, so no coordinator's later marker is either.
func (l *Leader) AbortMarker(producerID int64, epoch int16, coordinatorEpoch int32) (batch.Marker, error) {
	p, known := l.partition.log.Producer(producerID)
	switch {
	case known && epoch < p.Epoch:
		return batch.Marker{}, kerr.InvalidProducerEpoch
	case known && coordinatorEpoch < p.CoordinatorEpoch:
		return batch.Marker{}, kerr.TransactionCoordinatorFenced
	case !known || p.CurrentTxnFirstOffset < 0:
		return batch.Marker{}, kerr.InvalidTxnState
	}
	return batch.Marker{ProducerID: producerID, ProducerEpoch: epoch, CoordinatorEpoch: coordinatorEpoch, Timestamp: p.MarkerTimestamp + 1}, nil
}

// Producers lists the producers that this broker's replica remembers, whether it leads or follows.
func (m *ReplicaManager) Producers(ctx context.Context, key metadata.TopicIDPartition) ([]storage.ProducerState, error) {
	_, err := m.Leader(ctx, key, -1) // waits for a replica that is about to lead, and words the refusal
	if r := m.partition(key); r != nil {
		return r.log.Producers(), nil
	}
	return nil, err
}
