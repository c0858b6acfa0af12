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

// Producer is what a log remembers of one producer. What it has not done is -1.
type Producer struct {
	ID            int64
	Epoch         int16
	LastSequence  int32
	LastTimestamp int64
	// OpenSince is the first offset of its open transaction.
	OpenSince int64
	// MarkerTimestamp and CoordinatorEpoch are those of its last marker.
	MarkerTimestamp  int64
	CoordinatorEpoch int32
}

// Aborted tells a reader to skip a producer's transactional batches from First to its next marker.
type Aborted struct{ ProducerID, First int64 }

// Producer looks a producer up.
func (l *Log) Producer(id int64) (Producer, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.producers.Find(id); p != nil {
		return describeProducer(p), true
	}
	return Producer{}, false
}

// HasRoomFor reports whether the log knows a producer, or else fewer than limit.
func (l *Log) HasRoomFor(producerID int64, limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.producers.Count() < limit || l.producers.Find(producerID) != nil
}

// Producers lists the producers in order of ID.
func (l *Log) Producers() []Producer {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []Producer
	for _, p := range l.producers.Below(l.End()) {
		all = append(all, describeProducer(&p))
	}
	return all
}

func describeProducer(p *producers.Producer) Producer {
	d := Producer{ID: p.ID, Epoch: p.Epoch, OpenSince: none, MarkerTimestamp: none, CoordinatorEpoch: none}
	d.LastSequence, d.LastTimestamp = p.Latest()
	if p.Open != nil {
		d.OpenSince = *p.Open
	}
	if p.Marker != nil {
		d.MarkerTimestamp, d.CoordinatorEpoch = p.Marker.Timestamp, p.Marker.CoordinatorEpoch
	}
	return d
}

// Stable is the last stable offset: every transaction that begins below it has a committed marker.
func (l *Log) Stable() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.producers.Stable(l.Committed()), l.Start())
}

// AbortUnflushed reports whether a power cut could lose the marker of an aborted transaction.
func (l *Log) AbortUnflushed() bool { return min(l.abortedTo.Load(), l.End()) > l.Flushed() }

// ReadCommitted is Read, with the aborted transactions that overlap the batches in order of their
// first offsets. The limit is at most Stable.
func (l *Log) ReadCommitted(offset, limit int64, maxBytes int, atLeastOne bool) (Slice, []Aborted, error) {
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
			aborted := make([]Aborted, len(found))
			for i, a := range found {
				aborted[i] = Aborted{a.ProducerID, a.First}
			}
			return slice, aborted, nil
		}
		if slice.Release(); err != nil {
			return Slice{}, nil, err
		}
	}
}

func (l *Log) abortsBetween(from, to int64) (found []producers.Abort, err error) {
	err = l.withLayout(func(v view) error {
		for i := covering(v.segments, from); i < len(v.segments); i++ {
			index := v.segments[i].Aborts()
			more, err := index.Overlapping(found, from, to)
			if errors.Is(err, segment.ErrAbortsLost) {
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
	slices.SortFunc(found, func(a, b producers.Abort) int { return cmp.Compare(a.First, b.First) })
	return found, err
}

// rebuildAborts restores the transaction index of the last segment. A transaction may have begun
// in any segment before it, so all are read, and appends wait for the last.
func (l *Log) rebuildAborts(segments []*segment.Segment) error {
	var table producers.Table
	var aborts []producers.Abort
	last := segments[len(segments)-1]
	for _, s := range segments {
		if s == last {
			l.mu.Lock()
			defer l.mu.Unlock()
		}
		aborts = aborts[:0]
		err := replayProducers(s, s.Base(), &table, 0, func(a producers.Abort) { aborts = append(aborts, a) })
		if err != nil {
			return err
		}
		table.Settle(math.MaxInt64)
	}
	l.store.options.Logger.Warn("rebuilt a missing or damaged transaction index", zap.String("log", l.dir), zap.Int64("segment", last.Base()))
	last.Aborts().Replace(aborts)
	l.touch()
	return nil
}
