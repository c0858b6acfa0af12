package remote

import (
	"context"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// maxMergedBytes is the size up to which small segments are uploaded again as one.
const maxMergedBytes = 4 << 20

// maxCompactionsInCopy is how often a round goes on to the new end of a log that has been compacted meanwhile.
const maxCompactionsInCopy = 50

// copyLog uploads what the store lacks of the local log.
func (r *round) copyLog() error {
	if r.hasOptedOut() {
		r.next.Copy, r.p.sweepDue = metadata.RemoteCopy{}, true
		return nil
	}
	diverged := r.uploads && r.hasDiverged()
	afresh := diverged || r.uploads && (r.tasks&Repair != 0 || r.missedTombstone() || r.outgrewLog() || !r.log.Tiered && r.inherits())
	if r.copiedAll = true; !afresh && !r.lacks(r.highWatermark) && !r.hasDecidedTail() {
		return nil
	}
	if r.settings.Compact {
		r.local.KeepTombstones(true)
		defer r.local.KeepTombstones(false)
	}
	if diverged {
		r.setAside()
	}
	if afresh || len(r.log.Copy.Manifests) == 0 {
		if err := r.startAfresh(); err != nil {
			return err
		}
	} else if !r.hasOwnManifest() {
		r.next.Copy.TailEnd = r.next.Copy.End // The tail of an inherited copy is in the local log.
	}
	e, err := r.edit()
	if err != nil {
		return err
	}
	// A new copy takes the old one's place only when it has as much.
	atLeast := r.next.Copy.End
	if afresh && !diverged {
		atLeast = maxOffset
	}
	// Compaction may remove a record in favor of one beyond the end of the copy, which must then reach that one too.
	for range maxCompactionsInCopy {
		layout := r.local.LayoutVersion()
		if err := r.copyNew(e, atLeast); err != nil || !r.copiedAll || !r.settings.Compact || layout == r.local.LayoutVersion() {
			return err
		}
	}
	return errCompacted
}

// setAside keeps a copy that has records which the log has lost. Of two such copies the one that goes further stays.
func (r *round) setAside() {
	r.logger().Warn("the object store has records that the log has lost; they stay restorable for as long as a deleted topic does",
		zap.Int64("store_end", r.log.Copy.TailEnd), zap.Int64("log_end", r.leader.LogEndOffset()))
	r.next.Lineage++
	if r.log.SetAside == nil || r.setAsideExpired() || r.log.SetAside.TailEnd < r.log.Copy.TailEnd {
		r.next.SetAside, r.next.SetAsideAt = new(r.log.Copy), r.now.UnixMilli()
	}
}

// startAfresh leaves in the next record only what the local log does not have.
func (r *round) startAfresh() error {
	stored := &r.next.Copy
	r.p.sweepDue, r.next.LocalStart = true, min(r.next.LocalStart, r.localStart)
	if r.next.Tiered && stored.Start < r.localStart {
		stored.End = min(stored.End, r.localStart)
		for i := range stored.Manifests {
			stored.Manifests[i].End = min(stored.Manifests[i].End, stored.End)
		}
		e, err := r.edit()
		if err != nil {
			return err
		}
		if err := e.cutAt(stored.End); err != nil {
			return err
		}
	} else {
		start := r.localStart
		if r.next.Tiered {
			start = stored.Start
		}
		*stored = metadata.RemoteCopy{Start: start, End: start}
	}
	stored.TailEnd, stored.CleanedOffset, r.next.CopiedAt = stored.End, r.local.CleanedOffset(), r.now.UnixMilli()
	return nil
}

// copyNew uploads the stable batches after the copy's End, and then the tail.
func (r *round) copyNew(e *editor, atLeast int64) error {
	stored := &r.next.Copy
	// In this order, every transaction that begins below the one has ended below the other.
	from, stable := max(stored.End, r.localStart), r.leader.MaxReadableOffset(replication.ReadCommitted)
	r.highWatermark = r.leader.HighWatermark()
	if stored.End = from; stable > from {
		if base, ok := e.mergeBase(max(r.localStart, r.local.CleanedOffset()+1), min(maxMergedBytes, r.settings.SegmentBytes/2)); ok {
			from = base
		}
		segments, reached, err := r.upload(from, stable, atLeast, false)
		if err == nil {
			err = e.replace(from, reached, segments...)
		}
		if stored.End = reached; err != nil {
			return err
		}
	}
	if stored.TailEnd = max(stored.TailEnd, stored.End); stored.End >= stable && stored.TailEnd < r.highWatermark {
		segments, reached, err := r.upload(stored.TailEnd, r.highWatermark, atLeast, true)
		if err == nil {
			err = e.replace(stored.TailEnd, reached, segments...)
		}
		if stored.TailEnd = reached; err != nil {
			return err
		}
	}
	r.copiedAll = stored.TailEnd >= r.highWatermark
	r.more = r.more || !r.copiedAll || stored.End < stable
	if r.copiedAll {
		r.next.CompleteAt = r.now.UnixMilli()
	}
	r.next.LastEpoch, e.changed = r.local.EpochAt(stored.TailEnd-1), true
	return nil
}

// copyInherited copies the newest inherited segments to the cluster's own store, so that the other can be given up.
func (r *round) copyInherited() error {
	stored := &r.next.Copy
	if _, own := r.ownManifest(stored); !r.uploads || !own || len(stored.Manifests) < 2 {
		return nil
	}
	if r.more = true; r.budget.isSpent() || r.tasks != 0 { // Whoever waits for the round does not wait for this.
		return nil
	}
	index := len(stored.Manifests) - 2
	ref, lowest := &stored.Manifests[index], stored.Start
	if index > 0 {
		lowest = max(lowest, stored.Manifests[index-1].End)
	}
	var segments []segment
	var src source
	err := r.service.walkCopy(r.waiter(), &r.next, nil, lowest, ref.End, func(from source, m *manifest, _, to int64) (more bool, err error) {
		src = from
		segments, err = m.lastBefore(src.page, to)
		return false, err
	})
	if r.tolerate(err) {
		return nil
	}
	segments = slices.DeleteFunc(segments, func(s segment) bool { return s.End <= lowest })
	end := ref.End
	if len(segments) == 0 {
		ref.End = lowest
	} else {
		if segments, err = r.copySegments(src, segments, end); r.tolerate(err) {
			r.p.sweepDue = true
		}
		if len(segments) == 0 {
			return nil
		}
		e, err := r.edit()
		if err != nil {
			return err
		}
		ref.End = segments[0].Base
		if err := e.replace(ref.End, end, segments...); err != nil {
			return err
		}
	}
	if ref.End <= lowest {
		stored.Manifests = slices.Delete(stored.Manifests, index, index+1)
	}
	return nil
}

// copySegments copies as many of the last segments as the budget allows, and returns the copies. None goes beyond end.
// With an error it returns those that come after the failure.
func (r *round) copySegments(src source, segments []segment, end int64) (copies []segment, err error) {
	uploads, ctx := errgroup.WithContext(r.ctx)
	uploads.SetLimit(maxRoundUploads)
	done := make([]bool, len(segments))
	for _, original := range slices.Backward(segments) {
		if r.budget.isSpent() || ctx.Err() != nil {
			break
		}
		r.budget.spend(original.size())
		copied := original
		copied.Name, copied.End = r.newName(segmentSuffix), min(original.End, end)
		succeeded := &done[len(copies)]
		copies = append(copies, copied)
		uploads.Go(func() error {
			err := r.putSegment(r.ctx, copied, func(ctx context.Context, index int) ([]byte, error) {
				_, download := src.chunkDownload(original, index)
				c, _, err := download(ctx)
				return c.all, err
			})
			*succeeded = err == nil
			return err
		})
	}
	err = uploads.Wait()
	if failed := slices.Index(done, false); failed >= 0 {
		copies = copies[:failed]
	}
	slices.Reverse(copies)
	return copies, err
}
