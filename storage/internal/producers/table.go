// Package producers remembers the recent batches and the open transactions of a partition's producers.
package producers

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// remembered is the most requests that a client keeps in flight, and so may repeat.
const remembered = 5

// Batch is what identifies a repeated batch, and the answer it gets.
type Batch struct {
	BaseSequence int32 `cbor:"1,keyasint"`
	BaseOffset   int64 `cbor:"2,keyasint"`
	LastOffset   int64 `cbor:"3,keyasint"`
	Timestamp    int64 `cbor:"4,keyasint"`
}

func (b Batch) lastSequence() int32 {
	return (b.BaseSequence + int32(b.LastOffset-b.BaseOffset)) & math.MaxInt32
}

// Producer is the state of one producer ID.
type Producer struct {
	ID      int64   `cbor:"1,keyasint"`
	Epoch   int16   `cbor:"2,keyasint"`
	Batches []Batch `cbor:"3,keyasint"` // of Epoch, oldest first
	// Seen is by the broker's clock: a producer that writes old records is not idle.
	Seen int64 `cbor:"4,keyasint"`
	// Open is where its open transaction begins. What these two point to never changes.
	Open   *int64  `cbor:"5,keyasint,omitempty"`
	Marker *Marker `cbor:"6,keyasint,omitempty"`
}

func (p *Producer) last() Batch { return p.Batches[len(p.Batches)-1] }

// Table holds a partition's producers. The zero Table is empty.
type Table struct {
	byID  map[int64]*Producer
	open  []int64 // the first offsets of the open transactions, in order
	ended []span  // in order of their markers
}

// Restore makes a table from a result of Below, which it takes over.
func Restore(snapshot []Producer) Table {
	var t Table
	for _, p := range snapshot {
		t.add(&p)
	}
	t.restoreSpans()
	return t
}

func (t *Table) add(p *Producer) {
	if t.byID == nil {
		t.byID = map[int64]*Producer{}
	}
	t.byID[p.ID] = p
}

// Count is how many producers are remembered.
func (t *Table) Count() int { return len(t.byID) }

// Find returns a producer's state, which the caller must not change, or nil.
func (t *Table) Find(id int64) *Producer { return t.byID[id] }

// Check refuses a batch that is out of turn, and finds the original of one that is repeated.
func (t *Table) Check(b batch.Batch) (original Batch, repeated bool, err error) {
	p := t.byID[b.ProducerID()]
	switch {
	case p == nil:
		return Batch{}, false, nil // its state may have expired, so it starts anywhere
	case b.Control():
		return p.checkMarker(b)
	}
	if err := cmp.Or(p.checkEpoch(b), p.checkOpen(b)); err != nil || !sequenced(b) {
		return Batch{}, false, err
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
		return Batch{}, false, nil // only a marker is known of it
	}
	if b.BaseSequence() != expected {
		return Batch{}, false, kafkaerr.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.ID, b.BaseSequence(), b.ProducerEpoch(), expected)
	}
	return Batch{}, false, nil
}

// sequenced is false for what a coordinator writes on a producer's behalf.
func sequenced(b batch.Batch) bool { return b.BaseSequence() >= 0 }

func (p *Producer) checkEpoch(b batch.Batch) error {
	if b.ProducerEpoch() < p.Epoch {
		return kafkaerr.New(kerr.InvalidProducerEpoch, "producer %d sent epoch %d, but has already written with epoch %d", p.ID, b.ProducerEpoch(), p.Epoch)
	}
	return nil
}

// Record accounts for a batch that is in the log, and returns the transaction that it aborts. The
// header is enough, except of a control batch.
func (t *Table) Record(b batch.Batch, now int64) (abort Abort, aborted bool) {
	if b.ProducerID() < 0 {
		return Abort{}, false
	}
	p := t.byID[b.ProducerID()]
	if p == nil {
		p = &Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
		t.add(p)
	}
	newEpoch := p.Epoch != b.ProducerEpoch()
	if p.Seen = now; newEpoch {
		p.Epoch, p.Batches = b.ProducerEpoch(), p.Batches[:0]
	}
	if b.Control() {
		return t.end(p, b, newEpoch)
	}
	if b.Transactional() && p.Open == nil {
		t.begin(p, b.BaseOffset())
	}
	if len(p.Batches) == remembered {
		p.Batches = slices.Delete(p.Batches, 0, 1)
	}
	if sequenced(b) {
		p.Batches = append(p.Batches, Batch{b.BaseSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()})
	}
	return Abort{}, false
}

// Below copies what the table knows of the offsets below offset, in order of producer ID.
func (t *Table) Below(offset int64) []Producer {
	var snapshot []Producer
	for _, p := range t.byID {
		kept := *p
		kept.Batches = slices.DeleteFunc(slices.Clone(p.Batches), func(b Batch) bool { return b.LastOffset >= offset })
		if kept.transactionBelow(offset); kept.lastOffset() >= 0 {
			snapshot = append(snapshot, kept)
		}
	}
	slices.SortFunc(snapshot, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return snapshot
}

// lastOffset is the highest offset that the state rests on, or -1.
func (p *Producer) lastOffset() int64 {
	offset := int64(-1)
	if len(p.Batches) > 0 {
		offset = p.last().LastOffset
	}
	if p.Open != nil {
		offset = max(offset, *p.Open)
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

// LastOffsets is the set of offsets at which a producer's newest batch, or its newest marker, ends.
func (t *Table) LastOffsets() map[int64]bool {
	offsets := make(map[int64]bool, len(t.byID))
	for _, p := range t.byID {
		if len(p.Batches) > 0 {
			offsets[p.last().LastOffset] = true
		}
		if p.Marker != nil {
			offsets[p.Marker.Offset] = true
		}
	}
	return offsets
}

// Reaches reports whether any producer's state rests on an offset at or past offset.
func (t *Table) Reaches(offset int64) bool {
	for _, p := range t.byID {
		if p.lastOffset() >= offset {
			return true
		}
	}
	return false
}

// Expire forgets the producers last seen before cutoff, unless they are in a transaction, and
// reports whether there were any.
func (t *Table) Expire(cutoff int64) bool {
	before := len(t.byID)
	maps.DeleteFunc(t.byID, func(_ int64, p *Producer) bool { return p.Seen < cutoff && p.Open == nil })
	if len(t.byID) == 0 {
		t.byID = nil // a map never shrinks
	}
	return len(t.byID) < before
}
