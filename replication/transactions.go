package replication

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// NotVerified is passed to AppendTransactional for a write that the transaction coordinator was not
// asked about, because the transaction was already open in the partition.
const NotVerified int64 = -2

// ProducerTxnState reports two things about a producer's epoch. inTransaction means that it has a
// transaction open in this partition, so that its writes need no verification by the coordinator
// (KIP-890). hasSequence means that the partition knows its last sequence number.
func (l *Leader) ProducerTxnState(producerID int64, epoch int16) (inTransaction, hasSequence bool) {
	producer, known := l.partition.log.Producer(producerID)
	known = known && producer.Epoch == epoch
	return known && producer.CurrentTxnFirstOffset >= 0, known && producer.LastSequence >= 0
}

// CheckRoomFor refuses a new producer if the partition knows too many. See storage.Log.CheckRoomFor.
func (l *Leader) CheckRoomFor(producerID int64, limit int) error {
	return l.partition.log.CheckRoomFor(producerID, limit)
}

// AppendTransactional is Append for a batch of a transaction.
//
// A batch that would open the transaction in this partition must have been verified (KIP-890), and
// verifiedAt is the coordinator's time when it did so. If the producer's last marker is later than
// that, the transaction has ended meanwhile. The batch is then refused, because no marker would ever
// follow it, and it would hold back the last stable offset for good.
func (l *Leader) AppendTransactional(b batch.Batch, verifiedAt int64, acks Acks) (storage.AppendInfo, error) {
	return l.appendTransactional(b, verifiedAt, acks, nil)
}

func (l *Leader) appendTransactional(b batch.Batch, verifiedAt int64, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	producer, known := l.partition.log.Producer(b.ProducerID())
	alreadyOpen := known && producer.CurrentTxnFirstOffset >= 0
	fenced := known && b.ProducerEpoch() < producer.Epoch // The log refuses this with a more exact error.
	if !alreadyOpen && !fenced && (verifiedAt == NotVerified || known && producer.MarkerTimestamp > verifiedAt) {
		return storage.AppendInfo{}, l.errIfCurrent(kafkaerr.New(kerr.InvalidTxnState, "the transaction of producer %d has ended", b.ProducerID()))
	}
	return l.appendLocked(b, acks, burst)
}

// AbortMarker returns the marker with which an operator aborts a producer's hanging transaction
// (KIP-664).
//
// The log takes a marker for a duplicate unless it is later than the producer's last one. This one
// is later by the least amount, so that no marker which a coordinator sends afterwards is ignored.
func (l *Leader) AbortMarker(producerID int64, epoch int16, coordinatorEpoch int32) (batch.Marker, error) {
	producer, known := l.partition.log.Producer(producerID)
	switch {
	case l.Mirror().ReadOnly():
		return batch.Marker{}, l.CheckWritable()
	case known && epoch < producer.Epoch:
		return batch.Marker{}, kerr.InvalidProducerEpoch
	case known && coordinatorEpoch < producer.CoordinatorEpoch:
		return batch.Marker{}, kerr.TransactionCoordinatorFenced
	case !known || producer.CurrentTxnFirstOffset < 0:
		return batch.Marker{}, kerr.InvalidTxnState
	}
	return batch.Marker{ProducerID: producerID, ProducerEpoch: epoch, CoordinatorEpoch: coordinatorEpoch, Timestamp: producer.MarkerTimestamp + 1}, nil
}

// Producers lists the producers that this broker's replica remembers, whether it leads or follows.
func (m *ReplicaManager) Producers(ctx context.Context, key metadata.TopicIDPartition) ([]storage.ProducerState, error) {
	// Leader waits for a replica that is about to lead, and chooses the error if there is no replica.
	_, err := m.Leader(ctx, key, -1)
	if p := m.Partition(key); p != nil {
		return p.log.Producers(), nil
	}
	return nil, err
}
