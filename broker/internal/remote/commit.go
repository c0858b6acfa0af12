package remote

import (
	"bytes"
	"context"
	"io"
	"reflect"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/frame"
)

// commit writes the manifest if it has changed, and then the record.
func (r *round) commit() (err error) {
	if r.setAsideExpired() && r.next.SetAside == r.log.SetAside {
		r.next.SetAside, r.next.SetAsideAt, r.p.sweepDue = nil, 0, true
	}
	if _, own := r.ownManifest(&r.next.Copy); own && r.next.Tiered != r.log.Tiered {
		e, err := r.edit()
		if err != nil {
			return err
		}
		e.changed = true
	}
	var unneeded []string
	if r.editor != nil && r.editor.changed {
		if unneeded, err = r.putManifest(); err != nil {
			return err
		}
	} else if r.needsSummary() || !reflect.DeepEqual(r.next, r.log) {
		r.summarizeNext(nil)
	}
	changed := !reflect.DeepEqual(r.next, r.log)
	if r.store != nil {
		r.next.Garbage = len(unneeded)+len(r.p.garbage) > 0 || r.p.sweepDue && (changed || r.log.Garbage)
	}
	if !changed && r.next.Garbage == r.log.Garbage {
		return nil
	}
	// The store must still be the cluster's after an upload, as a directory that has been unmounted meanwhile is not,
	// and before any records are left to it alone.
	if r.store != nil && (r.wrote.Load() || r.next.LocalStart > max(r.localStart, r.log.LocalStart)) {
		err = r.service.CheckOwner(r.ctx, r.store, 0)
	}
	if err == nil {
		err = r.commitRecord()
	}
	if err == nil {
		r.p.addGarbage(unneeded, &r.log)
	}
	return err
}

// putManifest stores the edited manifest, and returns the objects that it no longer needs.
func (r *round) putManifest() (unneeded []string, err error) {
	e, stored := r.editor, &r.next.Copy
	if unneeded = e.unneeded; e.Name != "" {
		unneeded = append(unneeded, e.Name)
	}
	m := &manifest{Name: r.newName(manifestSuffix), Pages: e.Pages, Segments: e.Segments}
	own := &stored.Manifests[len(stored.Manifests)-1]
	own.Name, own.End, own.Lineage = m.Name, stored.End, r.next.Lineage
	r.summarizeNext(m) // The summary reads the manifest, of which it is a part.
	m.Log = r.next
	return unneeded, r.putList(m)
}

// commitRecord makes next the partition's record, and the round's log.
func (r *round) commitRecord() error {
	r.next.Version = r.log.Version + 1
	ctx, cancel := context.WithTimeout(r.ctx, controllerTimeout)
	defer cancel()
	r.p.uncertain = true
	if err := r.service.Controller.CommitRemoteLog(ctx, decide.RemoteLogChange{LeaderEpoch: r.leader.Epoch(), Log: r.next}); err != nil {
		return err
	}
	// The controller may have raised the start. A record of another version is a later leader's, or ends the tiering.
	log := r.service.Image().RemoteLog(r.log.Key)
	if log == nil || log.Version != r.next.Version {
		return errSuperseded
	}
	r.log, r.p.uncertain, r.p.committedAt = *log, false, r.now
	return nil
}

func (r *round) newName(suffix string) string {
	return newName(r.leader.Epoch(), r.log.Version+1, r.p.names.next(r.service.Rand.Uint64()), suffix)
}

func (r *round) putPage(segments []segment) (string, error) {
	p := &manifest{Name: r.newName(pageSuffix), Segments: segments}
	return p.Name, r.putList(p)
}

func (r *round) putList(m *manifest) error {
	data := frame.Seal(m)
	err := r.put(r.ctx, m.Name, int64(len(data)), bytes.NewReader(data))
	if err == nil {
		r.service.manifests.put(cacheKey{place: r.place(), name: m.Name}, m, decodedSize(data))
	}
	return err
}

func (r *round) put(ctx context.Context, name string, size int64, body io.Reader) error {
	store, err := r.service.storeOf(r.store.ID)
	if err != nil {
		return err
	}
	r.wrote.Store(true)
	if err = store.Put(ctx, r.place().path(name), size, body); err == nil {
		r.service.counters.uploaded.Add(size)
	}
	return err
}
