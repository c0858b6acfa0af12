// Package producers holds a partition's state of idempotent and transactional producers (KIP-98), like
// Kafka's ProducerStateManager. It detects duplicates and gaps in sequence numbers, and tracks open
// transactions for the last stable offset. It does no I/O and has no lock.
package producers

import (
	"cmp"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// batchesToRetain is the most requests that a producer has in flight, and so may send again.
const batchesToRetain = 5

// BatchMetadata is what is needed to recognize a duplicate of a batch, and to answer it like the
// original.
type BatchMetadata struct {
	BaseSequence int32 `cbor:"1,keyasint"`
	BaseOffset   int64 `cbor:"2,keyasint"`
	LastOffset   int64 `cbor:"3,keyasint"`
	Timestamp    int64 `cbor:"4,keyasint"`
}

func (b BatchMetadata) lastSequence() int32 {
	return (b.BaseSequence + int32(b.LastOffset-b.BaseOffset)) & math.MaxInt32
}

// Producer is the state of one producer ID.
type Producer struct {
	ID      int64           `cbor:"1,keyasint"`
	Epoch   int16           `cbor:"2,keyasint"`
	Batches []BatchMetadata `cbor:"3,keyasint"` // the newest batches of Epoch, oldest first
	// LastSeen is the time of its last write by the broker's clock. Record timestamps would make a
	// producer that writes old records look idle.
	LastSeen int64 `cbor:"4,keyasint"`
	// CurrentTxnFirstOffset is nil outside a transaction, and Marker before the first marker. The
	// values that they point to never change, so copies of a Producer may share them.
	CurrentTxnFirstOffset *int64  `cbor:"5,keyasint,omitempty"`
	Marker                *Marker `cbor:"6,keyasint,omitempty"`
}

func (p *Producer) last() BatchMetadata { return p.Batches[len(p.Batches)-1] }

// StateManager holds a partition's producers. The zero StateManager is empty.
type StateManager struct {
	byID         table
	ongoing      []int64        // the first offsets of the open transactions, in order
	unreplicated []completedTxn // in order of marker offset
}

// Restore makes a StateManager from a result of SnapshotBelow, which it takes over.
func Restore(snapshot []Producer) StateManager {
	var s StateManager
	for _, p := range snapshot {
		s.byID.put(&p)
	}
	s.restoreTxns()
	return s
}

// Count returns how many producers are remembered.
func (s *StateManager) Count() int { return s.byID.len() }

// Find returns a producer's state, which the caller must not change, or nil.
func (s *StateManager) Find(id int64) *Producer { return s.byID.get(id) }

// Check refuses a batch whose epoch, sequence or transaction does not follow from the producer's
// state. For a duplicate, it returns the original.
func (s *StateManager) Check(b batch.Batch) (original BatchMetadata, duplicate bool, err error) {
	p := s.byID.get(b.ProducerID())
	switch {
	case p == nil:
		return BatchMetadata{}, false, nil // Its state may have expired, so any sequence is accepted (KIP-360).
	case b.Control():
		return p.checkMarker(b)
	}
	if err := cmp.Or(p.checkEpoch(b), p.checkOpen(b)); err != nil || !sequenced(b) {
		return BatchMetadata{}, false, err
	}
	var expected int32
	switch {
	case b.ProducerEpoch() > p.Epoch:
	case len(p.Batches) > 0:
		for _, earlier := range p.Batches {
			if earlier.BaseSequence == b.BaseSequence() && earlier.lastSequence() == b.LastSequence() {
				return earlier, true, nil
			}
		}
		expected = (p.last().lastSequence() + 1) & math.MaxInt32
	case p.Marker == nil || !p.Marker.RaisedEpoch:
		return BatchMetadata{}, false, nil // Only a marker is known, so any sequence is accepted.
	}
	if b.BaseSequence() != expected {
		return BatchMetadata{}, false, kafkaerr.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.ID, b.BaseSequence(), b.ProducerEpoch(), expected)
	}
	return BatchMetadata{}, false, nil
}

// sequenced reports whether a batch has sequence numbers. One that a coordinator writes on a
// producer's behalf has none.
func sequenced(b batch.Batch) bool { return b.BaseSequence() >= 0 }

func (p *Producer) checkEpoch(b batch.Batch) error {
	if b.ProducerEpoch() < p.Epoch {
		return kafkaerr.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d, but has already written with epoch %d", p.ID, b.ProducerEpoch(), p.Epoch)
	}
	return nil
}

// Update accounts for a batch that is in the log. If it is an abort marker, Update returns the
// transaction that it aborts. The batch's header is enough, except for a control batch.
func (s *StateManager) Update(b batch.Batch, now int64) (abort AbortedTxn, aborted bool) {
	if b.ProducerID() < 0 {
		return AbortedTxn{}, false
	}
	p := s.byID.get(b.ProducerID())
	if p == nil {
		p = &Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
		s.byID.put(p)
	}
	newEpoch := p.Epoch != b.ProducerEpoch()
	if p.LastSeen = now; newEpoch {
		p.Epoch, p.Batches = b.ProducerEpoch(), p.Batches[:0]
	}
	if b.Control() {
		return s.end(p, b, newEpoch)
	}
	if b.Transactional() && p.CurrentTxnFirstOffset == nil {
		s.begin(p, b.BaseOffset())
	}
	if len(p.Batches) == batchesToRetain {
		p.Batches = slices.Delete(p.Batches, 0, 1)
	}
	if sequenced(b) {
		p.Batches = append(p.Batches, BatchMetadata{b.BaseSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()})
	}
	return AbortedTxn{}, false
}

// SnapshotBelow copies the state that comes from the offsets below offset, in order of producer ID.
func (s *StateManager) SnapshotBelow(offset int64) []Producer {
	var snapshot []Producer
	for p := range s.byID.all {
		kept := *p
		kept.Batches = slices.DeleteFunc(slices.Clone(p.Batches), func(b BatchMetadata) bool { return b.LastOffset >= offset })
		if kept.transactionBelow(offset); kept.lastOffset() >= 0 {
			snapshot = append(snapshot, kept)
		}
	}
	slices.SortFunc(snapshot, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return snapshot
}

// lastOffset returns the highest offset that the producer's state refers to, or -1.
func (p *Producer) lastOffset() int64 {
	offset := int64(-1)
	if len(p.Batches) > 0 {
		offset = p.last().LastOffset
	}
	if p.CurrentTxnFirstOffset != nil {
		offset = max(offset, *p.CurrentTxnFirstOffset)
	}
	if p.Marker != nil {
		offset = max(offset, p.Marker.Offset)
	}
	return offset
}

// Latest returns the last sequence number and the last timestamp that the producer wrote, or -1.
func (p *Producer) Latest() (sequence int32, timestamp int64) {
	sequence, timestamp = -1, -1
	if len(p.Batches) > 0 {
		sequence, timestamp = p.last().lastSequence(), p.last().Timestamp
	}
	if m := p.Marker; m != nil && m.Offset == p.lastOffset() {
		timestamp = m.Timestamp
	}
	return sequence, timestamp
}

// LastOffsets returns the last offsets of each producer's newest batch and newest marker, and of the
// earlier batches that it may still send again.
func (s *StateManager) LastOffsets() map[int64]bool {
	offsets := make(map[int64]bool, s.byID.len())
	for p := range s.byID.all {
		for i, b := range p.Batches {
			if i == len(p.Batches)-1 || p.Marker == nil || b.LastOffset > p.Marker.Offset {
				offsets[b.LastOffset] = true
			}
		}
		if p.Marker != nil {
			offsets[p.Marker.Offset] = true
		}
	}
	return offsets
}

// Reaches reports whether any producer's state refers to offset or a later one.
func (s *StateManager) Reaches(offset int64) bool {
	for p := range s.byID.all {
		if p.lastOffset() >= offset {
			return true
		}
	}
	return false
}

// Reaching returns the IDs of the producers whose state refers to offset or a later one.
func (s *StateManager) Reaching(offset int64) map[int64]bool {
	ids := map[int64]bool{}
	for p := range s.byID.all {
		if p.lastOffset() >= offset {
			ids[p.ID] = true
		}
	}
	return ids
}

// ForgetBelow forgets the batches and markers below offset, and the producers that have no others. It leaves
// alone a producer whose open transaction began below offset.
func (s *StateManager) ForgetBelow(offset int64) {
	s.byID.deleteFunc(func(p *Producer) bool {
		if p.CurrentTxnFirstOffset != nil && *p.CurrentTxnFirstOffset < offset {
			return false
		}
		p.Batches = slices.DeleteFunc(p.Batches, func(b BatchMetadata) bool { return b.LastOffset < offset })
		if p.Marker != nil && p.Marker.Offset < offset {
			p.Marker = nil
		}
		return p.lastOffset() < 0
	})
}

// Expire forgets the producers last seen before cutoff, unless they are in a transaction, and
// reports whether there were any.
func (s *StateManager) Expire(cutoff int64) bool {
	before := s.byID.len()
	s.byID.deleteFunc(func(p *Producer) bool { return p.LastSeen < cutoff && p.CurrentTxnFirstOffset == nil })
	return s.byID.len() < before
}
