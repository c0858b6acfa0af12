package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/metadata"
)

var errLogUnusable = errors.New("the leader's log is corrupt, or its disk hangs; the store's copy is left as it is until that is over")

// round is one pass over all the work that a partition has. It commits the record at most once for its uploads,
// and a sweep may then commit it again.
type round struct {
	situation
	ctx    context.Context
	p      *partition
	tasks  Task
	budget budget
	// next is the record as it will be committed.
	next metadata.RemoteLog
	// editor holds the partition's own manifest. It is nil until that is needed.
	editor *editor
	// wrote means that objects may have been created, and copiedAll that the copy reaches the situation's high watermark.
	wrote     atomic.Bool
	copiedAll bool
	// finished means that the round has been through all of its steps.
	finished bool
	// tolerated is the first error of a step whose failure must not keep new records out of the store.
	tolerated error
	// more asks for another round at once.
	more bool
}

func (r *round) waiter() waiter { return waiter{ctx: r.ctx} }

func (r *round) place() place { return place{r.store.ID, r.log.Key} }

func (r *round) logger() *zap.Logger {
	return r.service.Logger.With(zap.String("topic", r.topic.Name), zap.Int32("partition", r.log.Key.Partition))
}

func (r *round) run() error {
	r.next = r.log
	r.next.Copy.Manifests = slices.Clone(r.log.Copy.Manifests)
	if r.leader.Mirror().Restoring() {
		return r.restore()
	}
	// A corrupt log may have lost its first segments, and its copy must not follow it in that.
	if !r.local.IsSound() {
		return errLogUnusable
	}
	if err := r.local.DeleteBefore(r.deletableLocally()); err != nil {
		return err
	}
	if r.store != nil {
		if err := r.service.CheckOwner(r.ctx, r.store, r.service.scanPeriod); err != nil {
			return err
		}
	}
	if r.followsRecovery() {
		return r.catchUpWithStore()
	}
	// A commit whose outcome is unknown may still take effect, unless another does, and no sweep is safe until then.
	// It also shows that there is a controller, without which every upload would be an orphan.
	if r.p.uncertain {
		r.next.Garbage, r.more = true, true
		return r.commitRecord()
	}
	r.tolerate(r.deleteGarbage())
	for _, step := range []func() error{r.copyLog, r.raiseStart, r.copyInherited} {
		if err := step(); err != nil {
			return err
		}
	}
	r.offload()
	if err := r.commit(); err != nil {
		return err
	}
	r.tolerate(r.sweepIfDue())
	r.finished = true
	return r.local.DeleteBefore(r.deletableLocally())
}

// tolerate keeps an error for the end of the round, and reports whether there was one.
func (r *round) tolerate(err error) bool {
	r.tolerated = cmp.Or(r.tolerated, err)
	return err != nil
}

// edit returns the editor of the partition's own manifest, which it begins if there is none.
func (r *round) edit() (*editor, error) {
	if r.editor != nil {
		return r.editor, nil
	}
	ref, exists := r.ownManifest(&r.next.Copy)
	if !exists {
		ref = metadata.RemoteManifest{Store: r.store.ID, Topic: r.log.Key.Topic}
		r.next.Copy.Manifests = append(r.next.Copy.Manifests, ref)
	}
	src := r.service.sourceOf(r.waiter(), r.log.Key, ref)
	e := &editor{load: src.page, store: r.putPage, changed: !exists}
	if exists {
		m, err := src.manifest()
		if err != nil {
			return nil, err
		}
		e.manifest = *m
	}
	r.editor = e
	return e, nil
}

// raiseStart applies retention, and drops the segments and the manifests that lie below the start.
func (r *round) raiseStart() error {
	stored, start := &r.next.Copy, r.lostStart()
	switch {
	case !r.next.Tiered && len(stored.Manifests) > 0 && r.uploads:
		start = r.localStart
	case !r.next.Tiered:
		return nil
	case start > stored.Start:
		r.logger().Warn("the cluster that made the backup has deleted restored records before they were copied", zap.Int64("start", start))
	case r.retentionIsDue():
		if retained, err := r.firstRetainedOffset(); !r.tolerate(err) {
			start = min(retained, stored.End)
		}
	}
	r.next.RaiseStart(start)
	stored.Manifests = slices.DeleteFunc(stored.Manifests, func(ref metadata.RemoteManifest) bool {
		return ref.End <= stored.Start && !isOwn(r.service.Image().OwnStore(), r.log.Key, ref)
	})
	if _, own := r.ownManifest(stored); !own || stored.Start == r.log.Copy.Start && r.log.FirstBytes > 0 && r.editor == nil {
		return nil
	}
	e, err := r.edit()
	if err != nil {
		return err
	}
	return e.replace(-1, stored.Start)
}

// offload decides whether the partition is tiered, and how much its replicas may delete once that is committed.
func (r *round) offload() {
	_, own := r.ownManifest(&r.next.Copy)
	switch {
	case r.log.Tiered && r.changesTiering() && r.next.Copy.Start == r.localStart:
		r.next.Tiered = false
	case !r.log.Tiered && r.offloads() && own:
		if r.hasDiverged() { // The controller would keep the start of the copy that has been set aside.
			r.more = true
			break
		}
		r.next.Tiered = true
	}
	if !r.next.Tiered {
		r.next.LocalStart = 0
		return
	}
	r.next.LocalStart = min(max(r.next.LocalStart, r.localStart, r.localRetentionStart(r.next.Copy.End)), r.next.Copy.End)
}

// catchUpWithStore takes the record from the store's newest manifest, if a quorum recovery has brought back an older
// one. The replicas may have deleted records that only the newer manifest lists.
func (r *round) catchUpWithStore() error {
	m, err := r.service.newestManifest(r.ctx, r.place())
	if err != nil {
		return err
	}
	if m != nil && m.Log.Tiered && m.Log.Copy.End < r.localStart && r.log.Copy.Start < r.localStart {
		return fmt.Errorf("after the quorum recovery, no manifest in %s can be read that has the records from offset %d to the log's start, %d; "+
			"bring the newest one back, or give those records up with DeleteRecords", r.place().dir(), m.Log.Copy.End, r.localStart)
	}
	if own, _ := r.ownManifest(&r.log.Copy); m != nil && m.Name > own.Name {
		r.next = m.Log
		r.next.Key, r.next.Garbage, r.next.LocalStart = r.log.Key, true, min(m.Log.LocalStart, r.localStart)
		// This leader may have lost records, and have taken others at their offsets. The next round sorts that out.
		newer := r.situation
		if newer.log = r.next; newer.log.Copy.Start > r.localStart {
			if newer.log.Copy.Start = r.localStart; newer.hasDiverged() {
				r.next.Copy.Start = r.localStart
			}
		}
	}
	r.next.ClusterEpoch, r.more = r.epoch, true
	return r.commitRecord()
}
