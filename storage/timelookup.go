package storage

import (
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// TimestampAndOffset is a record found by its timestamp.
type TimestampAndOffset struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// OffsetForTime finds the first record below limit whose timestamp is at or after the given one.
func (l *Log) OffsetForTime(timestamp, limit int64) (found TimestampAndOffset, ok bool, err error) {
	err = l.withLayout(func(v view) error {
		for _, s := range v.segments {
			if s.Info().Max.Timestamp < timestamp {
				continue
			}
			from, err := s.SkipForTime(timestamp)
			if err != nil {
				return err
			}
			if found, ok, err = v.firstAtOrAfter(s, timestamp, from, limit); ok || err != nil {
				return err
			}
		}
		return nil
	})
	return found, ok, err
}

// MaxTimestamp finds the first of the records below limit that have the largest timestamp.
func (l *Log) MaxTimestamp(limit int64) (found TimestampAndOffset, ok bool, err error) {
	err = l.withLayout(func(v view) error {
		// Newest first: timestamps mostly rise, so the other segments need not be opened.
		for _, s := range slices.Backward(v.segments) {
			if s.Info().Max.Timestamp < found.Timestamp {
				continue
			}
			candidate, exists, err := v.peak(s, limit)
			if err != nil {
				return err
			}
			if exists && candidate.Timestamp >= found.Timestamp {
				found, ok = candidate, true
			}
		}
		return nil
	})
	return found, ok && err == nil, err
}

// peak is MaxTimestamp within one segment. The index answers for most of it, unless the record it
// names is below the log's start.
func (v view) peak(s *segment.Segment, limit int64) (found TimestampAndOffset, ok bool, err error) {
	indexed, from, err := s.MaxTimestampBelow(limit)
	if err == nil && indexed.Timestamp >= 0 {
		if found, ok, err = v.firstInBatch(s, indexed); !ok {
			from = v.start
		}
	}
	if err != nil {
		return TimestampAndOffset{}, false, err
	}
	floor := int64(0)
	if ok {
		floor = found.Timestamp + 1
	}
	err = v.walk(s, from, limit, &floor, func(record TimestampAndOffset) bool {
		found, ok, floor = record, true, record.Timestamp+1
		return floor > 0
	})
	return found, ok, err
}

// firstInBatch finds the record that gives a peak its timestamp.
func (v view) firstInBatch(s *segment.Segment, peak segment.MaxTimestampOffset) (TimestampAndOffset, bool, error) {
	from, err := s.SkipForTime(peak.Timestamp)
	if err != nil {
		return TimestampAndOffset{}, false, err
	}
	return v.firstAtOrAfter(s, peak.Timestamp, from, peak.Offset+1)
}

func (v view) firstAtOrAfter(s *segment.Segment, timestamp, from, limit int64) (found TimestampAndOffset, ok bool, err error) {
	err = v.walk(s, from, limit, &timestamp, func(record TimestampAndOffset) bool {
		found, ok = record, true
		return false
	})
	return found, ok, err
}

// walk visits the records from one offset to another whose timestamps reach *floor, which visit may
// raise, until visit returns false. It opens only the batches that hold such a record.
func (v view) walk(s *segment.Segment, from, limit int64, floor *int64, visit func(TimestampAndOffset) bool) error {
	if from = max(from, v.start); from >= min(limit, s.Info().NextOffset) {
		return nil
	}
	scan, err := s.ScanFrom(from, v.history)
	if err != nil {
		return err
	}
	defer scan.Close()
	for more := true; more && scan.More(); {
		b, err := scan.VerifiedHeader()
		if err != nil || b.BaseOffset() >= limit {
			return err
		}
		if b.MaxTimestamp() >= *floor {
			if b, err = scan.Batch(); err != nil {
				return err
			}
			err = b.Walk(func(r batch.Record) bool {
				if r.Offset >= from && r.Offset < limit && r.Timestamp >= *floor {
					more = visit(TimestampAndOffset{r.Offset, r.Timestamp, b.LeaderEpoch()})
				}
				return more
			})
		}
		if err != nil {
			return err
		}
		scan.Skip(b)
	}
	return nil
}
