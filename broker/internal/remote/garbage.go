package remote

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// An object is garbage once the partition's record does not lead to it, and never will. It is deleted when the newest
// snapshot of the metadata has that record, because a restore starts from there.
//
// A leader knows what its own commits make garbage. It finds the rest with a sweep, which lists the directory: the
// garbage of earlier leaders, and the orphans of uploads that were never committed. A sweep leaves the objects of
// later epochs alone, so that of a leader that has been replaced without knowing does no harm.

// sweepInterval is how often a partition that keeps changing is swept. That finds what a former leader uploaded late.
const sweepInterval = 24 * time.Hour

// garbage is some objects, and the version of the metadata from which on nothing needs them.
type garbage struct {
	names   []string
	version uint64
}

// addGarbage notes what a commit has made unneeded.
func (p *partition) addGarbage(names []string, log *metadata.RemoteLog) {
	if aside := log.SetAside; aside != nil && len(aside.Manifests) > 0 {
		// That copy may need any object that is not newer. The sweep at its expiry finds those.
		newest := aside.Manifests[len(aside.Manifests)-1].Name
		names = slices.DeleteFunc(names, func(name string) bool { return !isLater(name, newest) })
	}
	if len(names) > 0 {
		p.sweepDue = p.sweepDue || time.Since(p.sweptAt) > sweepInterval
		p.garbage = append(p.garbage, garbage{names, log.ChangedIn})
	}
}

// canCollectGarbage reports whether a round would get the record closer to having no Garbage.
func (c *situation) canCollectGarbage(p *partition) bool {
	if c.store == nil || len(p.garbage) > 0 {
		return c.store != nil && p.garbage[0].version <= c.store.SnapshotVersion
	}
	return c.log.Garbage
}

func (r *round) deleteGarbage() error {
	if r.store == nil {
		return nil
	}
	if r.p.garbageStore != r.store.ID {
		r.p.garbage, r.p.garbageStore, r.p.sweepDue = nil, r.store.ID, true
	}
	var paths []string
	ready := 0
	for ; ready < len(r.p.garbage) && r.p.garbage[ready].version <= r.store.SnapshotVersion; ready++ {
		for _, name := range r.p.garbage[ready].names {
			paths = append(paths, r.place().path(name))
		}
	}
	if ready == 0 {
		return nil
	}
	store, err := r.service.storeOf(r.store.ID)
	if err == nil {
		err = store.Delete(r.ctx, paths)
	}
	if err == nil {
		r.p.garbage = slices.Delete(r.p.garbage, 0, ready)
	}
	return err
}

// sweepIfDue replaces the list of garbage with all that the directory has and the record does not need.
func (r *round) sweepIfDue() error {
	if r.store == nil || r.tasks&FindGarbage == 0 && (!r.p.sweepDue || !r.log.Garbage) {
		return nil
	}
	needed := map[string]bool{}
	for _, stored := range []*metadata.RemoteCopy{&r.log.Copy, r.log.SetAside} {
		if stored == nil {
			continue
		}
		if ref, own := r.ownManifest(stored); own {
			src := r.service.sourceOf(r.waiter(), r.log.Key, ref)
			m, err := src.manifest()
			if err == nil {
				err = m.reachable(src.page, needed)
			}
			if err != nil {
				return err
			}
		}
	}
	store, err := r.service.storeOf(r.store.ID)
	if err != nil {
		return err
	}
	entries, err := store.List(r.ctx, r.place().dir())
	if err != nil {
		return err
	}
	var found garbage
	for _, e := range entries {
		if epoch, ours := epochOf(e.Name); ours && epoch <= int64(r.leader.Epoch()) && !needed[e.Name] {
			found.names = append(found.names, e.Name)
		}
	}
	// This broker may run on a copy of the disks of one that has uploaded those objects since. The commit makes their
	// deletion wait for a new snapshot, before which the controller would notice the other cluster.
	if len(found.names) > 0 && r.p.committedAt.IsZero() {
		r.next = r.log
		r.next.Garbage = true
		if err := r.commitRecord(); err != nil {
			return err
		}
	}
	found.version = r.log.ChangedIn
	if r.p.garbage, r.p.sweepDue, r.p.sweptAt = nil, false, r.now; len(found.names) > 0 {
		r.p.garbage = []garbage{found}
	}
	return nil
}
