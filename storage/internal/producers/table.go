// Package producers remembers the recent batches of a partition's idempotent producers.
package producers

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/refusal"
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
	Batches []Batch `cbor:"3,keyasint"` // of Epoch, oldest first, never empty
	// Seen is by the broker's clock: a producer that writes old records is not idle.
	Seen int64 `cbor:"4,keyasint"`
}

func (p *Producer) last() Batch { return p.Batches[len(p.Batches)-1] }

// Table holds a partition's producers. The zero Table is empty.
type Table struct{ byID map[int64]*Producer }

// Restore makes a table from a result of Below, which it takes over.
func Restore(snapshot []Producer) Table {
	var t Table
	for _, p := range snapshot {
		if len(p.Batches) > 0 {
			t.add(&p)
		}
	}
	return t
}

func (t *Table) add(p *Producer) {
	if t.byID == nil {
		t.byID = map[int64]*Producer{}
	}
	t.byID[p.ID] = p
}

// Check refuses a batch that is out of turn, and finds the original of one that is repeated.
func (t *Table) Check(b batch.Batch) (original Batch, repeated bool, err error) {
	p := t.byID[b.ProducerID()]
	if p == nil {
		return Batch{}, false, nil // its state may have expired, so it starts anywhere
	}
	if b.ProducerEpoch() < p.Epoch {
		return Batch{}, false, refusal.New(kerr.InvalidProducerEpoch,
			"producer %d sent epoch %d, but has already written with epoch %d", p.ID, b.ProducerEpoch(), p.Epoch)
	}
	var expected int32
	if b.ProducerEpoch() == p.Epoch {
		for _, earlier := range p.Batches {
			if earlier.BaseSequence == b.BaseSequence() && earlier.lastSequence() == b.LastSequence() {
				return earlier, true, nil
			}
		}
		expected = (p.last().lastSequence() + 1) & math.MaxInt32
	}
	if b.BaseSequence() != expected {
		return Batch{}, false, refusal.New(kerr.OutOfOrderSequenceNumber,
			"producer %d sent sequence %d in epoch %d, but the next is %d", p.ID, b.BaseSequence(), b.ProducerEpoch(), expected)
	}
	return Batch{}, false, nil
}

// Record accounts for a batch that is in the log. Its header is enough.
func (t *Table) Record(b batch.Batch, now int64) {
	if b.ProducerID() < 0 || b.Control() {
		return
	}
	p := t.byID[b.ProducerID()]
	if p == nil {
		p = &Producer{ID: b.ProducerID()}
		t.add(p)
	}
	if p.Epoch != b.ProducerEpoch() {
		p.Epoch, p.Batches = b.ProducerEpoch(), p.Batches[:0]
	}
	if len(p.Batches) == remembered {
		p.Batches = slices.Delete(p.Batches, 0, 1)
	}
	p.Batches = append(p.Batches, Batch{b.BaseSequence(), b.BaseOffset(), b.LastOffset(), b.MaxTimestamp()})
	p.Seen = now
}

// Below copies what the table knows of the offsets below offset, in order of producer ID.
func (t *Table) Below(offset int64) []Producer {
	var snapshot []Producer
	for _, p := range t.byID {
		kept := *p
		kept.Batches = slices.DeleteFunc(slices.Clone(p.Batches), func(b Batch) bool { return b.LastOffset >= offset })
		if len(kept.Batches) > 0 {
			snapshot = append(snapshot, kept)
		}
	}
	slices.SortFunc(snapshot, func(a, b Producer) int { return cmp.Compare(a.ID, b.ID) })
	return snapshot
}

// LastOffsets is the set of offsets at which a producer's newest batch ends.
func (t *Table) LastOffsets() map[int64]bool {
	offsets := make(map[int64]bool, len(t.byID))
	for _, p := range t.byID {
		offsets[p.last().LastOffset] = true
	}
	return offsets
}

// Reaches reports whether any producer has written at or past offset.
func (t *Table) Reaches(offset int64) bool {
	for _, p := range t.byID {
		if p.last().LastOffset >= offset {
			return true
		}
	}
	return false
}

// Expire forgets the producers last seen before cutoff, and reports whether there were any.
func (t *Table) Expire(cutoff int64) bool {
	before := len(t.byID)
	maps.DeleteFunc(t.byID, func(_ int64, p *Producer) bool { return p.Seen < cutoff })
	if len(t.byID) == 0 {
		t.byID = nil // a map never shrinks
	}
	return len(t.byID) < before
}
