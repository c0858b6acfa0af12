package storage

import (
	"math"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// txnReplay derives a repaired log's transaction indexes and producers' state from its batches, as a
// replica that copies it will.
type txnReplay struct {
	state  producers.StateManager
	aborts map[*segment.Segment][]producers.AbortedTxn // for the segments that are not rewritten
	next   int64                                       // the offset up to which the log has been replayed
}

func (t *txnReplay) addBatch(cleaned *segment.Segment, b batch.Batch, now int64) {
	if txn, aborted := t.state.Update(b, now); aborted {
		cleaned.TxnIndex().Add(txn)
		t.state.OnHighWatermark(math.MaxInt64)
	}
}

func (t *txnReplay) addSegment(s *segment.Segment, now int64) error {
	t.aborts[s], t.next = nil, s.Info().NextOffset
	defer t.state.OnHighWatermark(math.MaxInt64)
	return replayProducers(s, s.BaseOffset(), &t.state, now, func(txn producers.AbortedTxn) { t.aborts[s] = append(t.aborts[s], txn) })
}

// install replays the rest of the log, and puts the result in force. The caller holds Log.mu.
func (t *txnReplay) install(l *localLog, now int64) error {
	for _, s := range l.segments.list {
		if s.BaseOffset() >= t.next {
			if err := t.addSegment(s, now); err != nil {
				return err
			}
		}
	}
	for _, s := range l.segments.list {
		if aborts, replayed := t.aborts[s]; replayed {
			s.TxnIndex().Replace(aborts)
		}
	}
	end := l.offsets.LogEnd()
	// Some producers are known only from segments that have been deleted.
	earlier := slices.DeleteFunc(l.producers.SnapshotBelow(end), func(p producers.Producer) bool { return t.state.Find(p.ID) != nil })
	l.producers = producers.Restore(append(earlier, t.state.SnapshotBelow(end)...))
	return nil
}
