package storage

import (
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// TimestampAndOffset identifies a record that was looked up by its timestamp.
type TimestampAndOffset struct {
	Offset, Timestamp int64
	LeaderEpoch       int32
}

// OffsetForTime finds the first record below limit whose timestamp is at or after the given one (KIP-79).
func (l *Log) OffsetForTime(timestamp, limit int64) (found TimestampAndOffset, ok bool, err error) {
	err = l.readDisk(func(v view) (err error) {
		found, ok, err = timeLookup{v, l.LogDir().options.Decompression}.offsetForTime(timestamp, limit)
		return err
	})
	return found, ok, err
}

// MaxTimestamp finds the first of the records below limit that have the largest timestamp (KIP-734).
func (l *Log) MaxTimestamp(limit int64) (found TimestampAndOffset, ok bool, err error) {
	err = l.readDisk(func(v view) (err error) {
		found, ok, err = timeLookup{v, l.LogDir().options.Decompression}.maxTimestamp(limit)
		return err
	})
	return found, ok && err == nil, err
}

// timeLookup searches a view of a log by timestamp.
type timeLookup struct {
	view
	decompression *batch.MemoryLimit
}

func (t timeLookup) offsetForTime(timestamp, limit int64) (found TimestampAndOffset, ok bool, err error) {
	for _, s := range t.segments {
		if s.Info().Max.Timestamp >= timestamp {
			found, ok, err = t.firstAtOrAfter(s, timestamp, limit)
		}
		if !ok && err == nil {
			err = t.checkContinuesAfter(s)
		}
		if ok || err != nil {
			break
		}
	}
	return found, ok, err
}

// maxTimestamp starts with the newest segment. Timestamps mostly rise, so it seldom opens another.
func (t timeLookup) maxTimestamp(limit int64) (found TimestampAndOffset, ok bool, err error) {
	for _, s := range slices.Backward(t.segments) {
		if s.Info().Max.Timestamp < found.Timestamp {
			continue
		}
		candidate, exists, err := t.maxInSegment(s, limit)
		if err != nil {
			return found, false, err
		}
		if exists && candidate.Timestamp >= found.Timestamp {
			found, ok = candidate, true
		}
	}
	return found, ok, nil
}

// maxInSegment takes the time index's answer for the part of the segment that the index covers, and
// scans the rest. If the index names a record below the log start offset, it scans everything.
func (t timeLookup) maxInSegment(s *segment.Segment, limit int64) (found TimestampAndOffset, ok bool, err error) {
	indexed, from, err := s.MaxTimestampBelow(limit)
	if err == nil && indexed.Timestamp >= 0 {
		if found, ok, err = t.firstAtOrAfter(s, indexed.Timestamp, indexed.Offset+1); !ok {
			from = t.logStart
		}
	}
	if err != nil {
		return TimestampAndOffset{}, false, err
	}
	floor := int64(0)
	if ok {
		floor = found.Timestamp + 1
	}
	err = t.walk(s, from, limit, &floor, func(record TimestampAndOffset) bool {
		found, ok, floor = record, true, record.Timestamp+1
		return floor > 0 // It overflows after the largest possible timestamp.
	})
	return found, ok, err
}

// firstAtOrAfter is offsetForTime within one segment.
func (t timeLookup) firstAtOrAfter(s *segment.Segment, timestamp, limit int64) (found TimestampAndOffset, ok bool, err error) {
	from, err := s.SkipForTime(timestamp)
	if err != nil {
		return found, false, err
	}
	err = t.walk(s, from, limit, &timestamp, func(record TimestampAndOffset) bool {
		found, ok = record, true
		return false
	})
	return found, ok, err
}

// walk visits the records in [from, limit) whose timestamps are at least *floor, until visit returns
// false. visit may raise *floor. Only the batches that hold such a record are decompressed.
func (t timeLookup) walk(s *segment.Segment, from, limit int64, floor *int64, visit func(TimestampAndOffset) bool) error {
	if from = max(from, t.logStart); from >= min(limit, s.Info().NextOffset) {
		return nil
	}
	scan, err := s.ScanFrom(from, t.epochs)
	if err != nil {
		return err
	}
	defer scan.Close()
	for more := true; more && scan.More(); {
		b, err := scan.Batch()
		if err != nil || b.BaseOffset() >= limit {
			return err
		}
		if b.MaxTimestamp() >= *floor {

			err = t.decompression.Walk(b, func(r batch.Record) bool {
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
