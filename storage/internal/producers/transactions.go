package producers

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Marker describes a producer's last transaction marker.
type Marker struct {
	Offset int64 `cbor:"1,keyasint"`
	// FirstOffset is where the transaction began, or Offset if it wrote nothing to this log.
	FirstOffset      int64 `cbor:"2,keyasint"`
	Timestamp        int64 `cbor:"3,keyasint"`
	CoordinatorEpoch int32 `cbor:"4,keyasint"`
	// RaisedEpoch means that the marker raised the producer's epoch, so its sequence starts again at 0
	// (KIP-890).
	RaisedEpoch bool `cbor:"5,keyasint,omitempty"`
}

// AbortedTxn is an aborted transaction, from its first batch to its marker.
type AbortedTxn struct {
	ProducerID, FirstOffset, LastOffset int64
	// LastStableOffset is an offset below which every transaction had ended when the marker was
	// written.
	LastStableOffset int64
}

// completedTxn is a transaction whose marker is written, but not yet known to be below the high
// watermark.
type completedTxn struct{ first, marker int64 }

// checkMarker recognizes, by its timestamp, a marker that has been written before, perhaps by another
// coordinator. If it were written again, it would end the producer's next transaction.
func (p *Producer) checkMarker(b batch.Batch) (original BatchMetadata, duplicate bool, err error) {
	if m := p.Marker; m != nil && b.MaxTimestamp() <= m.Timestamp {
		return BatchMetadata{BaseOffset: m.Offset, LastOffset: m.Offset, Timestamp: m.Timestamp}, true, nil
	}
	return BatchMetadata{}, false, p.checkEpoch(b)
}

// checkOpen refuses, while a transaction is open, a batch that is not transactional or has a later
// epoch. Consumers recognize aborted records by the producer ID alone, so they could not tell such
// batches apart.
func (p *Producer) checkOpen(b batch.Batch) error {
	if p.CurrentTxnFirstOffset != nil && (!b.Transactional() || b.ProducerEpoch() != p.Epoch) {
		return kafkaerr.New(kerr.InvalidTxnState, "producer %d must first end its transaction of epoch %d, open since offset %d", p.ID, p.Epoch, *p.CurrentTxnFirstOffset)
	}
	return nil
}

func (s *StateManager) begin(p *Producer, offset int64) {
	p.CurrentTxnFirstOffset = &offset
	s.ongoing = append(s.ongoing, offset)
}

// end applies a transaction marker. It needs the whole control batch.
func (s *StateManager) end(p *Producer, b batch.Batch, raisedEpoch bool) (abort AbortedTxn, aborted bool) {
	marker, _ := b.Marker()
	offset, open := b.LastOffset(), p.CurrentTxnFirstOffset
	raisedEpoch = raisedEpoch || len(p.Batches) == 0 && p.Marker != nil && p.Marker.RaisedEpoch
	p.CurrentTxnFirstOffset, p.Marker = nil, &Marker{offset, offset, b.MaxTimestamp(), marker.CoordinatorEpoch, raisedEpoch}
	if open == nil {
		return AbortedTxn{}, false
	}
	p.Marker.FirstOffset = *open
	if i, found := slices.BinarySearch(s.ongoing, *open); found {
		s.ongoing = slices.Delete(s.ongoing, i, i+1)
	}
	s.unreplicated = append(s.unreplicated, completedTxn{*open, offset})
	return AbortedTxn{p.ID, *open, offset, s.firstOpen(offset + 1)}, !marker.Commit
}

// firstOpen returns the first offset of the oldest open transaction, or limit if that is lower.
func (s *StateManager) firstOpen(limit int64) int64 {
	if len(s.ongoing) == 0 {
		return limit
	}
	return min(limit, s.ongoing[0])
}

// restoreTxns derives the lists of transactions from the producers.
func (s *StateManager) restoreTxns() {
	for p := range s.byID.all {
		if m := p.Marker; m != nil && m.FirstOffset < m.Offset {
			s.unreplicated = append(s.unreplicated, completedTxn{m.FirstOffset, m.Offset})
		}
		if p.CurrentTxnFirstOffset != nil {
			s.ongoing = append(s.ongoing, *p.CurrentTxnFirstOffset)
		}
	}
	slices.Sort(s.ongoing)
	slices.SortFunc(s.unreplicated, func(a, b completedTxn) int { return cmp.Compare(a.marker, b.marker) })
}

// OnHighWatermark forgets the transactions whose markers are below the high watermark.
func (s *StateManager) OnHighWatermark(highWatermark int64) {
	for len(s.unreplicated) > 0 && s.unreplicated[0].marker < highWatermark {
		s.unreplicated = s.unreplicated[1:]
	}
	if len(s.unreplicated) == 0 {
		s.unreplicated = nil // A replay may have made the array large.
	}
}

// LastStableOffset returns the first offset of the oldest transaction that has no marker below the
// high watermark, or else the high watermark.
func (s *StateManager) LastStableOffset(highWatermark int64) int64 {
	s.OnHighWatermark(highWatermark)
	stable := s.firstOpen(highWatermark)
	for _, txn := range s.unreplicated {
		stable = min(stable, txn.first)
	}
	return stable
}

// transactionBelow undoes, in a copy of a producer, what the batches from offset on did to its
// transaction.
func (p *Producer) transactionBelow(offset int64) {
	if m := p.Marker; m != nil && m.Offset >= offset {
		p.CurrentTxnFirstOffset, p.Marker = &m.FirstOffset, nil
	}
	if p.CurrentTxnFirstOffset != nil && *p.CurrentTxnFirstOffset >= offset {
		p.CurrentTxnFirstOffset = nil
	}
}
