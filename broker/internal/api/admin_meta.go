package api

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/raftfsm"
)

// backup returns a copy of the metadata. It fails without a controller, so that stale metadata never replaces
// a good backup.
func (h *adminHandler) backup(ctx context.Context, _ *caller, _ struct{}) (backup admin.Backup, err error) {
	if err := h.controller.CatchUp(ctx); err != nil {
		return backup, err
	}
	view := h.view()
	backup.Data, err = raftfsm.Backup{Image: view.Image, Term: view.Term, Time: time.Now()}.MarshalBinary()
	return backup, err
}

// minWatchInterval keeps a watch on a busy cluster from rebuilding its tree for every change.
const minWatchInterval = 20 * time.Millisecond

// meta returns a part of the metadata as a tree. If the query names a state that the client already knows,
// meta waits until the tree differs from it, or until the request times out.
func (h *adminHandler) meta(ctx context.Context, _ *caller, query admin.MetaQuery) (admin.MetaView, error) {
	for {
		changed := h.changed()
		view := h.view().Meta(query.Path, query.Depth)
		if known := query.Known; known == nil || view.Version >= known.Version && view.Digest != known.Digest {
			return view, nil
		}
		parker := notify.ParkerOf(ctx)
		parker.Park()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		parker.Unpark()
		if !notify.Sleep(ctx, minWatchInterval, nil) {
			return admin.MetaView{Version: query.Known.Version, Digest: query.Known.Digest}, nil
		}
	}
}
