package remote

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// OffsetForTime implements replication.RemoteLogs.
func (s *Service) OffsetForTime(ctx context.Context, log *metadata.RemoteLog, timestamp, limit int64) (found storage.TimestampAndOffset, ok bool, err error) {
	err = s.search(ctx, log, limit, &timestamp, func(record storage.TimestampAndOffset) bool {
		found, ok = record, true
		return false
	})
	return found, ok, lookupError(ctx, err)
}

// MaxTimestamp implements replication.RemoteLogs. The manifests give the answer for the chunks that lie wholly in the
// range, so it downloads only the first of those with the largest timestamp, and the ones at the range's edges.
func (s *Service) MaxTimestamp(ctx context.Context, log *metadata.RemoteLog, limit int64) (found storage.TimestampAndOffset, ok bool, err error) {
	floor, err := s.largestTimestamp(waiter{ctx: ctx}, log, nil, limit, true)
	if floor = max(floor, 0); err == nil {
		err = s.search(ctx, log, limit, &floor, func(record storage.TimestampAndOffset) bool {
			found, ok, floor = record, true, record.Timestamp+1
			return floor > 0 // It overflows after the largest possible timestamp.
		})
	}
	return found, ok, lookupError(ctx, err)
}

func lookupError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return kafkaerr.New(kerr.RequestTimedOut, "the object store has not answered in time")
	}
	return asStorageError(err)
}

// largestTimestamp returns the largest timestamp of the chunks that have an offset below limit, or -1. With whole it
// counts only those that have no offset outside the partition's range either, and so is one that a record there has.
func (s *Service) largestTimestamp(w waiter, log *metadata.RemoteLog, draft *manifest, limit int64, whole bool) (largest int64, err error) {
	largest = -1
	err = s.walkCopy(w, log, draft, 0, limit, func(src source, m *manifest, from, to int64) (bool, error) {
		// A page's timestamp may be that of a batch beyond a segment's End. It is only an upper bound, so the page
		// with the largest is loaded to find one that a record has.
		var latest page
		for _, p := range m.Pages {
			if p.Base >= from && p.End <= to && p.MaxTimestamp > latest.MaxTimestamp {
				latest = p
			}
		}
		wholePage := func(p page) bool {
			if !whole {
				largest = max(largest, p.MaxTimestamp)
			}
			return !whole || p.Name != latest.Name
		}
		return m.walk(src.page, walk{from: from, to: to, wholePage: wholePage, visit: func(seg segment) bool {
			base, end := seg.Base, min(to, seg.End)
			for _, c := range seg.Chunks {
				if whole && base >= from && c.End <= end || !whole && c.End > from && base < end {
					largest = max(largest, c.MaxTimestamp)
				}
				base = c.End
			}
			return true
		}})
	})
	return largest, err
}

// search visits the records below limit whose timestamps are at least *floor, until visit returns false. visit may
// raise *floor. Only the chunks that hold such a record are downloaded.
func (s *Service) search(ctx context.Context, log *metadata.RemoteLog, limit int64, floor *int64, visit func(storage.TimestampAndOffset) bool) error {
	err := s.walkCopy(waiter{ctx: ctx}, log, nil, 0, limit, func(src source, m *manifest, from, to int64) (bool, error) {
		var failure error
		tooEarly := func(p page) bool { return p.MaxTimestamp < *floor }
		more, err := m.walk(src.page, walk{from: from, to: to, wholePage: tooEarly, visit: func(seg segment) (more bool) {
			more, failure = s.searchSegment(src, seg, from, min(to, seg.End), floor, visit)
			return more && failure == nil
		}})
		return more, cmp.Or(err, failure)
	})
	if errors.Is(err, errSuperseded) {
		return s.search(ctx, log, limit, floor, visit)
	}
	return err
}

func (s *Service) searchSegment(src source, seg segment, from, to int64, floor *int64, visit func(storage.TimestampAndOffset) bool) (more bool, err error) {
	more = true
	for i, base := 0, seg.Base; i < len(seg.Chunks) && base < to && more && err == nil; i++ {
		c := seg.Chunks[i]
		if base = c.End; c.End <= from || c.MaxTimestamp < *floor {
			continue
		}
		var e *entry[contents]
		if e, err = src.chunk(seg, i); err != nil {
			break
		}
		for rest := batch.Batch(e.value.batches); len(rest) > 0 && more && err == nil; rest = rest[rest.Size():] {
			if b := rest[:rest.Size()]; b.MaxTimestamp() >= *floor && b.LastOffset() >= from && b.BaseOffset() < to {
				err = s.Decompression.Walk(b, func(r batch.Record) bool {
					if r.Offset >= from && r.Offset < to && r.Timestamp >= *floor {
						more = visit(storage.TimestampAndOffset{Offset: r.Offset, Timestamp: r.Timestamp, LeaderEpoch: b.LeaderEpoch()})
					}
					return more
				})
			}
		}
		e.Release()
	}
	return more, err
}
