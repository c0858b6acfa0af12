package auditlog

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

const (
	// FileName is the file, beside a broker's metadata directory, with the events that the controller has yet to take. It
	// exists only while there are any.
	FileName = "__cluster_metadata.audit"
	// reportTimeout limits one attempt to reach the controller.
	reportTimeout = 10 * time.Second
)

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

// pendingFile is the contents of the file. Its lists are by kind.
type pendingFile struct {
	Events [][]audit.Event `cbor:"1,keyasint"`
}

// Attach connects the Recorder to its cluster, and takes up the events that the broker's last run left in the file.
func (r *Recorder) Attach(cluster Cluster) {
	var pending pendingFile
	data, err := vfs.ReadFile(cluster.FS, cluster.Path)
	if err == nil {
		err = frame.Open(data, &pending)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.logger.Error("cannot read the audit events that waited for the controller; this log has their lines", zap.String("file", cluster.Path), zap.Error(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cluster, r.hasFile = &cluster, err == nil
	for kind, events := range pending.Events[:min(len(pending.Events), int(audit.Kinds))] {
		r.queues[kind].saved = r.queues[kind].push(events)
		notify.Poke(r.sendWanted)
	}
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

// save replaces the file with the queues' events, or removes it if they have none.
func (r *Recorder) save() {
	var pending pendingFile
	var through [audit.Kinds]int64
	count := 0
	r.mu.Lock()
	for kind := range r.queues {
		q := &r.queues[kind]
		pending.Events, through[kind], count = append(pending.Events, slices.Clone(q.events)), q.end(), count+len(q.events)
	}
	r.hasFile = count > 0
	r.mu.Unlock()
	var err error
	if count > 0 {
		err = vfs.ReplaceFile(r.cluster.FS, r.cluster.Path, frame.Seal(pending))
	} else {
		_ = r.cluster.FS.Remove(r.cluster.Path) // If it stays, its events are recorded twice.
	}
	r.mu.Lock()
	if r.saveErr = err; err == nil {
		for kind, end := range through {
			r.queues[kind].saved = end
		}
	}
	r.mu.Unlock()
	r.progress.Raise()
}

// Close saves the events that the controller has not taken, for the broker's next run. It must follow the end of Run.
func (r *Recorder) Close() {
	r.recordCounts(r.refusals.takeCounts)
	r.mu.Lock()
	hasFile := r.hasFile
	r.mu.Unlock()
	if r.Active() && (hasFile || r.Stats().Unsent > 0) {
		r.save()
	}
}
