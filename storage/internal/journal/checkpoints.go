package journal

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Checkpoints run few at a time, so that they delay the journal's syncs little, unless the journal
// is about to wait for them.
const checkpointWorkers, urgentCheckpointWorkers = 2, 16

// startCheckpoints has the logs that pin the oldest file checkpointed, if the backlog is long or the ring
// has run short of files. The caller holds mu.
func (j *Journal) startCheckpoints(short bool) {
	r := &j.ring
	if r.checkpointing || r.checkpointsFailed || len(r.sealed) == 0 || !short && (r.backlog() < j.limits.BacklogBytes || j.queue.isRenewing()) {
		return
	}
	r.checkpointing = true
	pins := slices.Clone(r.sealed[0].pins)
	j.start(func() {
		j.mu.Unlock()
		if !short { // Otherwise a renewed entry would take the room that the ring lacks.
			pins = j.renewOrList(pins)
		}
		j.checkpointLogs(pins)
		j.mu.Lock()
		r.checkpointing, r.checkpointsFailed = false, slices.ContainsFunc(pins, pin.holds)
		j.startMaintenance()
	})
}

// checkpointLogs asks the log of each pin that still holds for a checkpoint.
func (j *Journal) checkpointLogs(pins []pin) {
	logs := make([]Log, len(pins))
	for i, p := range pins {
		logs[i] = p.stream.log
	}
	j.options.CheckpointMany(logs)
	var (
		next    atomic.Int64
		workers errgroup.Group
	)
	holds := func(p pin) bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return p.holds()
	}
	var work func() error
	work = func() error {
		for i := next.Add(1) - 1; i < int64(len(pins)); i = next.Add(1) - 1 {
			if holds(pins[i]) {
				if j.isShortOfFiles() {
					workers.TryGo(work)
				}
				_ = pins[i].stream.log.Checkpoint(j.isShortOfFiles) // The log reports its own failure.
			}
		}
		return nil
	}
	workers.SetLimit(urgentCheckpointWorkers)
	for range checkpointWorkers {
		workers.Go(work)
	}
	_ = workers.Wait() // The workers return no error.
}

// isShortOfFiles reports whether the writer will wait for checkpoints once it has filled its file.
func (j *Journal) isShortOfFiles() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.ring.ready) == 0
}
