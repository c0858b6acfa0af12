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

// ProducerState is what a log remembers of one producer. What it has not done is -1.
type ProducerState struct {
	ID            int64
	Epoch         int16
	LastSequence  int32
	LastTimestamp int64
	// CurrentTxnFirstOffset is the first offset of its open transaction.
	CurrentTxnFirstOffset int64
	// MarkerTimestamp and CoordinatorEpoch are those of its last marker.
	MarkerTimestamp  int64
	CoordinatorEpoch int32
}

// AbortedTxn tells a reader to skip a producer's transactional batches from First to its next marker.
type AbortedTxn struct{ ProducerID, FirstOffset int64 }

// Producer looks a producer up.
func (l *Log) Producer(id int64) (ProducerState, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.producers.Find(id); p != nil {
		return describeProducer(p), true
	}
	return ProducerState{}, false
}

// HasRoomFor reports whether the log knows a producer, or else fewer than limit.
func (l *Log) HasRoomFor(producerID int64, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.producers.Count() < limit || l.producers.Find(producerID) != nil
}

// Producers lists the producers in order of ID.
func (l *Log) Producers() []ProducerState {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []ProducerState
	for _, p := range l.producers.SnapshotBelow(l.LogEndOffset()) {
		all = append(all, describeProducer(&p))
	}
	return all
}

func describeProducer(p *producers.Producer) ProducerState {
	d := ProducerState{ID: p.ID, Epoch: p.Epoch, CurrentTxnFirstOffset: none, MarkerTimestamp: none, CoordinatorEpoch: none}
	d.LastSequence, d.LastTimestamp = p.Latest()
	if p.CurrentTxnFirstOffset != nil {
		d.CurrentTxnFirstOffset = *p.CurrentTxnFirstOffset
	}
	if p.Marker != nil {
		d.MarkerTimestamp, d.CoordinatorEpoch = p.Marker.Timestamp, p.Marker.CoordinatorEpoch
	}
	return d
}

// LastStableOffset is the last stable offset: every transaction that begins below it has a committed marker.
func (l *Log) LastStableOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.producers.LastStableOffset(l.HighWatermark()), l.LogStartOffset())
}

// AbortUnflushed reports whether a power cut could lose the marker of an aborted transaction.
func (l *Log) AbortUnflushed() bool {
	return min(l.abortedTo.Load(), l.LogEndOffset()) > l.FlushedOffset()
}

// ReadCommitted is Read, with the aborted transactions that overlap the batches in order of their
// first offsets. The limit is at most Stable.
func (l *Log) ReadCommitted(offset, limit int64, maxBytes int, atLeastOne bool) (Slice, []AbortedTxn, error) {
	for {
		// Compaction and retention drop batches together with their entries, so both must be
		// read from one layout.
		layout := l.layouts.Load()
		slice, err := l.Read(offset, limit, maxBytes, atLeastOne)
		if slice.Len() == 0 {
			return slice, nil, err
		}
		found, err := l.abortsBetween(offset, slice.Next())
		if err == nil && l.layouts.Load() == layout {
			aborted := make([]AbortedTxn, len(found))
			for i, a := range found {
				aborted[i] = AbortedTxn{a.ProducerID, a.FirstOffset}
			}
			return slice, aborted, nil
		}
		if slice.Release(); err != nil {
			return Slice{}, nil, err
		}
	}
}

func (l *Log) abortsBetween(from, to int64) (found []producers.AbortedTxn, err error) {
	err = l.withLayout(func(v view) error {
		for i := segmentIndexFor(v.segments, from); i < len(v.segments); i++ {
			index := v.segments[i].TxnIndex()
			more, err := index.Overlapping(found, from, to)
			if errors.Is(err, segment.ErrTxnIndexCorrupt) {
				if err = l.rebuildAborts(v.segments[:i+1]); err == nil {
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

// rebuildAborts restores the transaction index of the last segment. A transaction may have begun
// in any segment before it, so all are read, and appends wait for the last.
func (l *Log) rebuildAborts(segments []*segment.Segment) error {
	var table producers.StateManager
	var aborts []producers.AbortedTxn
	last := segments[len(segments)-1]
	for _, s := range segments {
		if s == last {
			l.mu.Lock()
			defer l.mu.Unlock()
		}
		aborts = aborts[:0]
		err := replayProducers(s, s.BaseOffset(), &table, 0, func(a producers.AbortedTxn) { aborts = append(aborts, a) })
		if err != nil {
			return err
		}
		table.OnHighWatermark(math.MaxInt64)
	}
	l.manager.options.Logger.Warn("rebuilt a missing or damaged transaction index", zap.String("log", l.dir), zap.Int64("segment", last.BaseOffset()))
	last.TxnIndex().Replace(aborts)
	l.touch()
	return nil
}
