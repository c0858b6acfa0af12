package storage

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/placeholders"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// soundBatchesBytes is the size after which SoundBatches adds no further batch.
const soundBatchesBytes = 8 << 20

// errEnough ends a visit early.
var errEnough = errors.New("the visit has read enough")

// SoundBatchesQuery asks a replica for batches that are corrupt on another. It is sent between
// brokers, hence the CBOR keys.
type SoundBatchesQuery struct {
	// The batches' last offsets are at least From, and below To.
	From int64 `cbor:"1,keyasint"`
	To   int64 `cbor:"2,keyasint"`
	// CleanedOffset is that of the log that asks. Below its CompactedOffset, that log has removed what a
	// tombstone deletes, and so can do without the tombstone.
	CleanedOffset   int64 `cbor:"3,keyasint"`
	CompactedOffset int64 `cbor:"4,keyasint"`
	// Bounds is nil if the log that asks knows the batches' leader epochs.
	Bounds *EpochBounds `cbor:"5,keyasint,omitempty"`
	// NeedsTombstones leaves out the batches from CompactedOffset on that may have lost a tombstone to compaction.
	NeedsTombstones bool `cbor:"6,keyasint,omitempty"`
}

// SoundBatches returns the first few megabytes of the sound batches that a query asks for, for
// another replica's Repair. It skips corruption, and marks it. Offsets that compaction has shown to be
// superseded are covered by empty batches, since nothing is lost there.
func (l *Log) SoundBatches(q SoundBatchesQuery) (data []byte, err error) {
	v := l.view()
	q.To = l.sharedEnd(v, q)
	var found []batch.Batch
	var corruption error
	next, size := max(q.From, v.logStart), 0
	err = v.visit(next, segment.Visitor{
		Sound: func(b batch.Batch) error {
			if b.LastOffset() < next {
				return nil
			}
			gap := OffsetRange{From: next, To: min(b.BaseOffset(), q.To)}
			if l.CleanedOffset() >= next { // The gap may have held a tombstone.
				gap.To = min(gap.To, q.CompactedOffset)
			}
			found = append(found, placeholders.Empty(gap, v.epochs.History)...)
			mayLackTombstone := int64(b.Count()) <= b.LastOffset()-b.BaseOffset() && b.BaseOffset() <= l.CleanedOffset()
			if next = b.LastOffset() + 1; next <= q.To && (!mayLackTombstone || !q.NeedsTombstones || next <= q.CompactedOffset) {
				found, size = append(found, slices.Clone(b)), size+len(b)
			}
			return enoughIf(next >= q.To || size >= soundBatchesBytes)
		},
		Corrupt: func(c segment.CorruptRange) error {
			corruption, next = cmp.Or(corruption, error(c.Corruption)), max(next, c.End.Offset)
			return enoughIf(next >= q.To)
		},
	})
	if err == nil && len(found) > 0 && q.CleanedOffset >= q.From {
		found, err = l.dropCleaned(v, found, q.CleanedOffset)
	}
	if l.view().truncations != v.truncations {
		return nil, errRepairInterrupted
	}
	l.reportCorruption(v, corruption)
	return slices.Concat(found...), err
}

func enoughIf(enough bool) error {
	if enough {
		return errEnough
	}
	return nil
}

// visit is visitSegment for the segments from an offset on.
func (v view) visit(from int64, visitor segment.Visitor) error {
	for _, s := range v.segments.From(from) {
		if err := v.visitSegment(s, s.Info(), from, v.epochs, visitor); errors.Is(err, errEnough) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// dropCleaned prepares batches for a log that has removed tombstones and markers up to cleaned. It
// drops the records that are aborted, or superseded up to there, because nothing in that log
// might hide them any more. It leaves out the batches of which it cannot tell: transactions if this log
// ends too early, and values if it is uncommitted or corrupt where their tombstones could be.
func (l *Log) dropCleaned(v view, batches []batch.Batch, cleaned int64) (kept []batch.Batch, err error) {
	from, decompression := batches[0].BaseOffset(), l.LogDir().options.Decompression
	aborts, err := abortedTxnsBetween(l, from, max(cleaned, batches[len(batches)-1].LastOffset())+1)
	needsNoCheck := func(b batch.Batch) bool {
		return b.Control() || b.Count() == 0 && !b.Transactional() || b.BaseOffset() > cleaned
	}
	if v.stateLost && errors.Is(err, kerr.CorruptMessage) { // The log may have lost an abort marker.
		return slices.DeleteFunc(batches, func(b batch.Batch) bool { return !needsNoCheck(b) }), nil
	} else if err != nil {
		return nil, err
	}
	isAborted := func(b batch.Batch) bool {
		return b.Transactional() && !b.Control() && slices.ContainsFunc(aborts, func(txn producers.AbortedTxn) bool {
			return txn.ProducerID == b.ProducerID() && txn.FirstOffset <= b.LastOffset() && b.LastOffset() < txn.LastOffset
		})
	}
	stable, compacts := l.LastStableOffset(), l.config.Load().Compact
	latest, corruptEnd, err := v.latestOffsets(batches, min(cleaned+1, stable), decompression, isAborted)
	if err != nil {
		return nil, err
	}
	// Values below unsureEnd may have tombstones that were not seen, unless compaction has applied those here too.
	unsureEnd := corruptEnd
	if !compacts || v.progress.FirstDirtyOffset > cleaned {
		unsureEnd = 0
	} else if stable <= cleaned {
		unsureEnd = cleaned
	}
	for _, b := range batches {
		switch {
		case needsNoCheck(b):
			kept = append(kept, b)
			continue
		case b.Transactional() && v.epochs.End <= cleaned:
			continue
		}
		aborted, unsure := isAborted(b), false
		filtered, err := decompression.Filter(b, 0, func(r batch.Record) bool {
			keep := !aborted && (!compacts || r.Key == nil || latest[string(r.Key)] <= r.Offset)
			unsure = unsure || keep && r.Key != nil && r.Value != nil && r.Offset < unsureEnd
			return keep
		})
		switch {
		case err != nil:
			return nil, err
		case unsure:
			continue
		case filtered.Count() == 0 && b.Transactional(): // Its marker may be gone.
			filtered = batch.Empty(b.BaseOffset(), b.LastOffset(), b.LeaderEpoch(), -1)
		case filtered.Count() == b.Count():
			filtered = b
		}
		kept = append(kept, filtered)
	}
	return kept, nil
}

// latestOffsets maps each key in batches to the last offset below end at which the log has it, or to 0. It
// also returns the end of the last corrupt range on the way, or 0.
func (v view) latestOffsets(batches []batch.Batch, end int64, decompression *batch.MemoryLimit, isAborted func(batch.Batch) bool) (latest map[string]int64, corruptEnd int64, err error) {
	latest = map[string]int64{}
	for _, b := range batches {
		if err := decompression.Walk(b, func(r batch.Record) bool { latest[string(r.Key)] = 0; return true }); err != nil {
			return nil, 0, err
		}
	}
	err = v.visit(batches[0].BaseOffset(), segment.Visitor{
		Sound: func(b batch.Batch) error {
			if b.BaseOffset() >= end || b.Control() || isAborted(b) {
				return enoughIf(b.BaseOffset() >= end)
			}
			return decompression.Walk(b, func(r batch.Record) bool {
				if _, wanted := latest[string(r.Key)]; wanted && r.Key != nil {
					latest[string(r.Key)] = r.Offset
				}
				return true
			})
		},
		Corrupt: func(c segment.CorruptRange) error {
			if c.At.Offset < end {
				corruptEnd = c.End.Offset
			}
			return nil
		},
	})
	return latest, corruptEnd, err
}
