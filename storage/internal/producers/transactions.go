package producers

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Marker is the last marker of a producer.
type Marker struct {
	Offset int64 `cbor:"1,keyasint"`
	// First is where the transaction began, or Offset if the log has none of it.
	First            int64 `cbor:"2,keyasint"`
	Timestamp        int64 `cbor:"3,keyasint"`
	CoordinatorEpoch int32 `cbor:"4,keyasint"`
	// RaisedEpoch means that the producer's sequence starts again at 0.
	RaisedEpoch bool `cbor:"5,keyasint,omitempty"`
}

// Abort is an aborted transaction, from its first batch to its marker.
type Abort struct {
	ProducerID, First, Last int64
	// Stable is an offset below which every transaction had ended by then.
	Stable int64
}

// span is a transaction whose marker is not known to be committed.
type span struct{ first, marker int64 }

// checkMarker finds a marker that has been written before, perhaps by another coordinator. Written
// again, it would end the producer's next transaction.
func (p *Producer) checkMarker(b batch.Batch) (original Batch, repeated bool, err error) {
	if m := p.Marker; m != nil && b.MaxTimestamp() <= m.Timestamp {
		return Batch{BaseOffset: m.Offset, LastOffset: m.Offset, Timestamp: m.Timestamp}, true, nil
	}
	return Batch{}, false, p.checkEpoch(b)
}

// checkOpen keeps a transaction from being continued outside it, or in a later epoch: readers tell
// what is aborted by the producer ID alone.
func (p *Producer) checkOpen(b batch.Batch) error {
	if p.Open != nil && (!b.Transactional() || b.ProducerEpoch() != p.Epoch) {
		return kafkaerr.New(kerr.InvalidTxnState, "producer %d must first end its transaction of epoch %d, open since offset %d", p.ID, p.Epoch, *p.Open)
	}
	return nil
}

func (t *Table) begin(p *Producer, offset int64) {
	p.Open = &offset
	t.open = append(t.open, offset)
}

// end takes a whole control batch.
func (t *Table) end(p *Producer, b batch.Batch, raisedEpoch bool) (abort Abort, aborted bool) {
	marker, _ := b.Marker()
	offset, open := b.LastOffset(), p.Open
	raisedEpoch = raisedEpoch || len(p.Batches) == 0 && p.Marker != nil && p.Marker.RaisedEpoch
	p.Open, p.Marker = nil, &Marker{offset, offset, b.MaxTimestamp(), marker.CoordinatorEpoch, raisedEpoch}
	if open == nil {
		return Abort{}, false
	}
	p.Marker.First = *open
	if i, found := slices.BinarySearch(t.open, *open); found {
		t.open = slices.Delete(t.open, i, i+1)
	}
	t.ended = append(t.ended, span{*open, offset})
	return Abort{p.ID, *open, offset, t.firstOpen(offset + 1)}, !marker.Commit
}

// firstOpen is where the oldest open transaction begins, or limit if that is lower.
func (t *Table) firstOpen(limit int64) int64 {
	if len(t.open) == 0 {
		return limit
	}
	return min(limit, t.open[0])
}

func (t *Table) restoreSpans() {
	for _, p := range t.byID {
		if m := p.Marker; m != nil && m.First < m.Offset {
			t.ended = append(t.ended, span{m.First, m.Offset})
		}
		if p.Open != nil {
			t.open = append(t.open, *p.Open)
		}
	}
	slices.Sort(t.open)
	slices.SortFunc(t.ended, func(a, b span) int { return cmp.Compare(a.marker, b.marker) })
}

// Settle forgets the transactions whose markers are below committed.
func (t *Table) Settle(committed int64) {
	for len(t.ended) > 0 && t.ended[0].marker < committed {
		t.ended = t.ended[1:]
	}
	if len(t.ended) == 0 {
		t.ended = nil // a replay may have made it large
	}
}

// Stable is the last stable offset: below it, every transaction has a marker below committed.
func (t *Table) Stable(committed int64) int64 {
	t.Settle(committed)
	stable := t.firstOpen(committed)
	for _, s := range t.ended {
		stable = min(stable, s.first)
	}
	return stable
}

// transactionBelow undoes what the offsets from offset on did to a copy's transaction.
func (p *Producer) transactionBelow(offset int64) {
	if m := p.Marker; m != nil && m.Offset >= offset {
		p.Open, p.Marker = &m.First, nil
	}
	if p.Open != nil && *p.Open >= offset {
		p.Open = nil
	}
}
