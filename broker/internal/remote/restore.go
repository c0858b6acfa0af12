package remote

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// The leader of a partition that is being restored appends what must be on the brokers: the tail of a tiered copy, or
// the whole of a compacted one. The log end is its position, so a new leader just goes on. It then aborts the open
// transactions, and has the controller open the partition to clients.

const deletedBeforeRestore = "the cluster that made the backup has deleted records before they were restored"

func (r *round) restore() error {
	r.finished = true
	// The cluster that made the backup has deleted the next records. A consumer would pass over a gap without noticing
	// it, and a key would outlive a tombstone in it, so the log starts again after them.
	if !r.log.Tiered && r.leader.LogEndOffset() < r.log.Copy.Start {
		return r.startAgain()
	}
	if end := r.leader.LogEndOffset(); end < r.log.Copy.TailEnd {
		r.more = true
		return r.restoreFrom(end)
	}
	if err := r.leader.AbortMirrored(); err != nil {
		return err
	}
	if err := r.awaitReplicas(r.leader.LogEndOffset()); err != nil {
		return err
	}
	if _, end, final := r.leader.MirrorEnd(); final && !r.topic.AwaitsOffsets() {
		return r.report(decide.MirrorReport{Event: decide.MirrorAborted, Offset: end})
	}
	return nil
}

func (r *round) restoreFrom(offset int64) error {
	stored := &r.log.Copy
	if len(stored.Manifests) == 0 {
		return r.skipTo(stored.TailEnd)
	}
	// Only the last manifest has a tail.
	ref, to := stored.Manifests[len(stored.Manifests)-1], stored.TailEnd
	if i := slices.IndexFunc(stored.Manifests[:len(stored.Manifests)-1], func(ref metadata.RemoteManifest) bool { return ref.End > offset }); i >= 0 {
		ref, to = stored.Manifests[i], stored.Manifests[i].End
	}
	src := r.service.sourceOf(r.waiter(), r.log.Key, ref)
	m, err := src.manifest()
	if err != nil {
		return err
	}
	if m.Name != ref.Name && !r.log.Tiered {
		return r.followSuccessor(m)
	}
	// The partition then starts after those records, because a consumer would pass over a gap without noticing it.
	if start := min(m.Log.Copy.Start, stored.TailEnd); m.Name != ref.Name && start > max(offset, stored.Start) {
		r.logger().Warn(deletedBeforeRestore, zap.Int64("start", start))
		r.next.RaiseStart(start)
		return r.commitRecord()
	}
	var failure error
	finished, err := src.eachChunk(m, offset, to, true, func(seg segment, index int) bool {
		failure = r.restoreChunk(src, m, seg, index, min(to, seg.End))
		r.budget.bytes -= seg.Chunks[index].size()
		return failure == nil && !r.budget.isSpent()
	})
	if err = cmp.Or(err, failure); err != nil || !finished {
		return err
	}
	return r.skipTo(to)
}

func (r *round) restoreChunk(src source, m *manifest, seg segment, index int, limit int64) error {
	e, err := src.chunk(seg, index)
	if err != nil {
		return err
	}
	src.readAhead(m, e, seg.Chunks[index].End, r.log.Copy.TailEnd, true)
	end := r.leader.LogEndOffset()
	found := e.value.locate(end, limit, nil, nil)
	batches := slices.Clone(e.value.batches[found.from:found.to])
	if e.Release(); len(batches) == 0 {
		return nil
	}
	// The followers copy one chunk while the next is appended.
	if err := r.awaitReplicas(end - min(end, found.next-end)); err != nil {
		return err
	}
	_, err = r.local.Restore(batches)
	return err
}

// skipTo covers the offsets up to end that the backup has no batch for, so that they are not used again.
func (r *round) skipTo(end int64) error {
	if r.leader.LogEndOffset() >= end {
		return nil
	}
	_, err := r.local.Restore(batch.Empty(end-1, end-1, r.leader.Epoch(), -1))
	return err
}

// followSuccessor goes on with the newer manifest of a compacted log, whose cluster still runs. The restore must then
// reach that one's end, since later records may have replaced earlier ones. It starts again if it may miss a tombstone.
func (r *round) followSuccessor(m *manifest) error {
	newer, end := m.Log.Copy, r.leader.LogEndOffset()
	stored := &r.next.Copy
	switch {
	case newer.Start > end:
		r.logger().Warn(deletedBeforeRestore, zap.Int64("start", newer.Start))
		stored.Start, stored.CleanedOffset, r.next.FirstBytes = newer.Start, newer.CleanedOffset, 0
	case end == r.localStart:
		stored.CleanedOffset = newer.CleanedOffset
	case newer.CleanedOffset >= end && newer.CleanedOffset > stored.CleanedOffset:
		return r.startAgain()
	}
	stored.End, stored.TailEnd = max(stored.End, newer.End), max(stored.TailEnd, newer.TailEnd)
	last := &stored.Manifests[len(stored.Manifests)-1]
	last.Name, last.End = m.Name, stored.End
	return r.commitRecord()
}

// startAgain has the log emptied. It then begins at the start of the record's copy.
func (r *round) startAgain() error {
	r.more = false
	return r.report(decide.MirrorReport{Event: decide.MirrorOutdated, At: r.now.UnixMilli()})
}

func (r *round) awaitReplicas(end int64) error {
	ctx, cancel := context.WithTimeout(r.ctx, controllerTimeout)
	defer cancel()
	return r.leader.Await(ctx, end, replication.AckAll)
}

func (r *round) report(report decide.MirrorReport) error {
	ctx, cancel := context.WithTimeout(r.ctx, controllerTimeout)
	defer cancel()
	report.Key, report.LeaderEpoch = r.log.Key, r.leader.Epoch()
	return r.service.Controller.ReportMirrors(ctx, r.service.Self.ID, r.service.Self.Epoch, []decide.MirrorReport{report})
}
