package auditlog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

// reportTimeout limits one attempt to reach the controller.
const reportTimeout = 10 * time.Second

// Cluster is what a Recorder needs of a broker that has joined. Every field is required.
type Cluster struct {
	// HasTrail reports whether the cluster is at version.LevelAudit.
	HasTrail func() bool
	// Report commits events to the metadata.
	Report func(context.Context, audit.Kind, []audit.Event) error
	FS     vfs.FS
	// Path is that of the file.
	Path string
}

// Run passes events on until ctx ends. It must follow Attach. While there are no events, it has no timer.
func (r *Recorder) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { onEachPoke(ctx, r.saveWanted, r.save) })
	tasks.Go(func() { onEachPoke(ctx, r.countWanted, func() { r.countUntilQuiet(ctx) }) })
	onEachPoke(ctx, r.sendWanted, func() {
		for backoff := (notify.Backoff{Limit: time.Second}); ctx.Err() == nil; {
			if sent, err := r.send(ctx); err != nil {
				backoff.Wait(ctx, nil)
			} else if !sent {
				return
			}
		}
	})
}

func onEachPoke(ctx context.Context, wanted <-chan struct{}, act func()) {
	for {
		select {
		case <-wanted:
			act()
		case <-ctx.Done():
			return
		}
	}
}

// countUntilQuiet records the counts at the end of each interval, for as long as refusals go on.
func (r *Recorder) countUntilQuiet(ctx context.Context) {
	for {
		r.mu.Lock()
		due := r.refusals.due
		r.mu.Unlock()
		if due.IsZero() || !notify.Sleep(ctx, time.Until(due), nil) {
			return
		}
		r.recordCounts(func() []audit.Event { return r.refusals.advance(time.Now()) })
	}
}

// send reports one batch of each kind, and says whether there was any.
func (r *Recorder) send(ctx context.Context) (sent bool, failure error) {
	for kind := range audit.Kinds {
		r.mu.Lock()
		events, through := r.queues[kind].batch()
		r.mu.Unlock()
		if len(events) == 0 {
			continue
		}
		var err error
		if r.cluster.HasTrail() { // Below that level, refusals are only logged.
			attempt, cancel := context.WithTimeout(ctx, reportTimeout)
			err = r.cluster.Report(attempt, kind, events)
			cancel()
		}
		sent, failure = true, errors.Join(failure, err)
		r.mu.Lock()
		if r.sendFailed = failure != nil; err == nil {
			r.queues[kind].removeThrough(through)
		}
		if err == nil && r.hasFile {
			notify.Poke(r.saveWanted)
		}
		r.mu.Unlock()
		r.progress.Raise()
	}
	return sent, failure
}
