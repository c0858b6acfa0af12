package lifecycle

import (
	"sync/atomic"
	"time"
)

// metadataAge works out how old a node's metadata is, from the versions that the controller gives in its answers
// to heartbeats. One goroutine calls note, and any may call currentAt.
type metadataAge struct {
	awaited atomic.Pointer[awaitedVersion]
}

// awaitedVersion is the version that the controller had at some time. before is when it had the last one that
// the node is known to have applied.
type awaitedVersion struct {
	version    uint64
	at, before time.Time
}

// note takes the controller's version. It keeps to an earlier one until the node has applied that, so that a node
// which is always a few changes behind still counts as keeping up.
func (a *metadataAge) note(controllerVersion, applied uint64, now time.Time) {
	if last := a.awaited.Load(); last == nil || last.version <= applied || controllerVersion < last.version {
		a.awaited.Store(&awaitedVersion{controllerVersion, now, a.currentAt(applied)})
	}
}

func (a *metadataAge) currentAt(applied uint64) time.Time {
	switch last := a.awaited.Load(); {
	case last == nil:
		return time.Time{}
	case last.version <= applied:
		return last.at
	default:
		return last.before
	}
}

// MetadataCurrentAt returns the latest time T for which this node is known to have all the metadata that the
// controller had at T, or the zero time.
func (m *Manager) MetadataCurrentAt() time.Time {
	return m.metadataAge.currentAt(m.options.Log.Image().Version())
}
