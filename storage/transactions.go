package storage

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// AbortedTxn tells a read_committed consumer to skip a producer's transactional batches from
// FirstOffset up to its next marker (KIP-98).
type AbortedTxn struct{ ProducerID, FirstOffset int64 }

// AbortedRange is an aborted transaction, from its first batch to its marker. It is stored in remote segments.
type AbortedRange struct {
	_                                   struct{} `cbor:",toarray"`
	ProducerID, FirstOffset, LastOffset int64
}

// ReadCommitted is Read, and also returns the aborted transactions that overlap the batches, in
// order of first offset. The limit must not be beyond the last stable offset.
func (l *Log) ReadCommitted(offset, limit int64, maxBytes int, atLeastOne bool) (Slice, []AbortedTxn, error) {
	return readWithAborted(l, offset, limit, maxBytes, atLeastOne, func(txn producers.AbortedTxn) AbortedTxn {
		return AbortedTxn{txn.ProducerID, txn.FirstOffset}
	})
}

// ReadStable is ReadCommitted for a copy of the batches, from which a read may start anywhere.
func (l *Log) ReadStable(offset, limit int64, maxBytes int) (Slice, []AbortedRange, error) {
	return readWithAborted(l, offset, limit, maxBytes, true, func(txn producers.AbortedTxn) AbortedRange {
		return AbortedRange{ProducerID: txn.ProducerID, FirstOffset: txn.FirstOffset, LastOffset: txn.LastOffset}
	})
}

func readWithAborted[T any](l *Log, offset, limit int64, maxBytes int, atLeastOne bool, convert func(producers.AbortedTxn) T) (Slice, []T, error) {
	for {
		// Compaction and retention remove batches together with their entries in the transaction
		// index, so both must be read from the same version of the segment list.
		version := l.local.segments.version.Load()
		slice, err := l.Read(offset, limit, maxBytes, atLeastOne)
		if slice.Len() == 0 {
			return slice, nil, err
		}
		found, err := abortedTxnsBetween(l, offset, slice.Next())
		if err == nil && l.local.segments.version.Load() == version {
			aborted := make([]T, len(found))
			for i, txn := range found {
				aborted[i] = convert(txn)
			}
			return slice, aborted, nil
		}
		if slice.Release(); err != nil {
			return Slice{}, nil, err
		}
	}
}

// abortedTxnsBetween returns the aborted transactions that have an offset in [from, to), in order of
// first offset. It rebuilds a transaction index that is missing or corrupt.
func abortedTxnsBetween(l *Log, from, to int64) (found []producers.AbortedTxn, err error) {
	err = l.readDisk(func(v view) error {
		for i := v.segments.IndexFor(from); i < len(v.segments); i++ {
			index := v.segments[i].TxnIndex()
			more, err := index.Overlapping(found, from, to)
			if errors.Is(err, segment.ErrTxnIndexCorrupt) {
				// The index also stands for the markers of any segment that is missing after its own.
				if err := v.checkContinuesAfter(v.segments[i]); err != nil {
					return err
				}
				if err = rebuildTxnIndex(l, v.segments[:i+1]); err == nil {
					more, err = index.Overlapping(found, from, to)
				}
			}
			if found = more; err != nil {
				return err
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b producers.AbortedTxn) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	return found, err
}

// rebuildTxnIndex restores the transaction index of the last of the segments. A transaction may have
// begun in any earlier segment, so it reads them all. Appends wait while it reads the last, which
// may be the active one.
func rebuildTxnIndex(l *Log, segments segment.List) error {
	var state producers.StateManager
	var aborted []producers.AbortedTxn
	last := segments[len(segments)-1]
	for _, s := range segments {
		if s == last {
			l.mu.Lock()
			defer l.mu.Unlock()
		}
		aborted = aborted[:0]
		err := replayProducers(s, s.BaseOffset(), &state, 0, func(txn producers.AbortedTxn) { aborted = append(aborted, txn) })
		if err != nil {
			return err
		}
		state.OnHighWatermark(math.MaxInt64)
	}
	l.LogDir().options.Logger.Warn("rebuilt a missing or corrupt transaction index", zap.String("log", l.Dir()), zap.Int64("segment", last.BaseOffset()))
	last.TxnIndex().Replace(aborted)
	l.local.dirty.mark()
	return nil
}
