package auditlog

import (
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

// FileName is the file, beside a broker's metadata directory, with the events that the controller has yet to take. It
// exists only while there are any.
const FileName = "__cluster_metadata.audit"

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
