package auditlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// controllerPatience is how long a change waits for the controller to commit its event, and filePatience how long it
	// then waits for the broker's own file.
	controllerPatience = time.Second
	filePatience       = 4 * time.Second
)

// Recorder takes the events that arise on one broker, logs them and passes them to the controller. It exists before the
// broker has joined, and holds events until Run. It is safe for concurrent use.
type Recorder struct {
	logger *zap.Logger
	random *env.Rand
	// enabled is cluster.audit.enable. Without it, refusals are still logged.
	enabled bool
	// sendWanted and saveWanted wake Run's goroutines, and progress is raised after each of their attempts.
	sendWanted, saveWanted, countWanted chan struct{}
	progress                            notify.Signal

	mu sync.Mutex
	// cluster is nil until Attach.
	cluster  *Cluster
	queues   [audit.Kinds]queue
	refusals refusalCounter
	// sendFailed says that the last attempt to reach the controller failed, and saveErr is that of the last save.
	sendFailed bool
	saveErr    error
	// hasFile is set once the file may exist.
	hasFile bool
	counts  map[string]int64
}

// NewRecorder returns a Recorder that writes its log lines to logger.
func NewRecorder(logger *zap.Logger, random *env.Rand, enabled bool) *Recorder {
	return &Recorder{
		logger: logger, random: random, enabled: enabled, counts: map[string]int64{},
		sendWanted: make(chan struct{}, 1), saveWanted: make(chan struct{}, 1), countWanted: make(chan struct{}, 1),
	}
}

// Active reports whether changes are recorded at present.
func (r *Recorder) Active() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.enabled && r.cluster != nil && r.cluster.HasTrail()
}

// Begin records changes that are about to be made outside the metadata. It returns once that is durable, and the changes
// must not be made if it fails. The caller passes whatever events it returns to Finish, even after an error.
func (r *Recorder) Begin(ctx context.Context, kind audit.Kind, changes []audit.Event) ([]audit.Event, error) {
	if len(changes) == 0 || !r.Active() {
		return nil, nil
	}
	var events []audit.Event
	id, now, size := r.random.Uint64(), audit.At(time.Now()), 0
	for _, change := range changes {
		change.Time, change.Outcome = now, audit.Started
		for _, part := range change.Normalized() {
			part.ID = fmt.Sprintf("%016x-%d", id, len(events))
			events, size = append(events, part), size+part.Size()
		}
	}
	if size > maxQueueBytes {
		return nil, kafkaerr.New(kerr.PolicyViolation, "the audit events of this request would exceed %d MiB; split the request", maxQueueBytes>>20)
	}
	r.mu.Lock()
	if r.queues[kind].bytes+size > maxQueueBytes {
		r.mu.Unlock()
		return nil, cannotRecord(errors.New("too many events wait for the controller"))
	}
	through := r.enqueue(kind, events...)
	r.mu.Unlock()
	r.log(events...)
	// A request with a very short timeout still starts its work, as in Kafka. The wait has limits of its own.
	return events, r.awaitDurable(context.WithoutCancel(ctx), kind, through)
}

// awaitDurable waits until the controller or the file has a queue's events up to a position.
func (r *Recorder) awaitDurable(ctx context.Context, kind audit.Kind, through int64) error {
	q := &r.queues[kind]
	durable := func() bool { return max(q.sent, q.saved) >= through }
	r.await(ctx, controllerPatience, func() bool { return durable() || r.sendFailed })
	r.mu.Lock()
	if !durable() {
		r.hasFile, r.saveErr = true, nil
		notify.Poke(r.saveWanted)
	}
	r.mu.Unlock()
	r.await(ctx, filePatience, func() bool { return durable() || r.saveErr != nil })
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case durable():
		return nil
	case r.saveErr != nil:
		return cannotRecord(fmt.Errorf("the controller has not taken its event, and neither has this broker's disk: %w", r.saveErr))
	}
	return cannotRecord(errors.New("neither the controller nor this broker's disk has taken its event in time"))
}

// await waits for a condition, which it checks with mu held, for at most a time.
func (r *Recorder) await(ctx context.Context, patience time.Duration, holds func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = notify.Until(ctx, r.progress.Next, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return holds()
	})
}

// ErrCannotRecord is the kind of Begin's error when it is worth trying again.
var ErrCannotRecord = kerr.KafkaStorageError

func cannotRecord(cause error) error {
	return kafkaerr.New(ErrCannotRecord, "the change was not made, because the audit trail cannot record it: %v", cause)
}

// Finish records the events of Begin again, now that the caller has set their outcomes. It does not wait.
func (r *Recorder) Finish(kind audit.Kind, events []audit.Event) {
	r.mu.Lock()
	r.enqueue(kind, events...)
	r.mu.Unlock()
	r.log(events...)
}

// Refuse records a failed login, a denial or a change that failed. It never waits, however often it is called.
func (r *Recorder) Refuse(event audit.Event) {
	now := time.Now()
	r.mu.Lock()
	r.counts[event.Outcome]++
	due := r.refusals.add(event, now)
	r.enqueueRefusals(due, now)
	r.mu.Unlock()
	if len(due) > 0 {
		r.log(due...)
		notify.Poke(r.countWanted)
	}
}

// enqueueRefusals completes the events in place. The oldest give way if the controller has not taken them.
func (r *Recorder) enqueueRefusals(events []audit.Event, now time.Time) {
	for i := range events {
		events[i].ID, events[i].Time = fmt.Sprintf("%016x-0", r.random.Uint64()), audit.At(now)
	}
	if len(events) > 0 && r.enabled {
		r.enqueue(audit.Refusals, events...)
		r.queues[audit.Refusals].shrinkTo(maxRefusalQueueBytes)
	}
}

// enqueue returns the position of the last of the events. The caller holds mu.
func (r *Recorder) enqueue(kind audit.Kind, events ...audit.Event) int64 {
	notify.Poke(r.sendWanted)
	if r.hasFile && kind != audit.Refusals {
		notify.Poke(r.saveWanted)
	}
	return r.queues[kind].push(events)
}

// Flush records the refusals that have been counted so far, and waits briefly until the controller has every event.
func (r *Recorder) Flush(ctx context.Context) {
	r.recordCounts(r.refusals.takeCounts)
	var through [audit.Kinds]int64
	r.mu.Lock()
	for kind := range through {
		through[kind] = r.queues[kind].end()
	}
	r.mu.Unlock()
	r.await(ctx, controllerPatience, func() bool {
		for kind, end := range through {
			if r.queues[kind].sent < end {
				return r.sendFailed
			}
		}
		return true
	})
}

// recordCounts records the events that take returns. It calls take with mu held.
func (r *Recorder) recordCounts(take func() []audit.Event) {
	r.mu.Lock()
	due := take()
	r.enqueueRefusals(due, time.Now())
	r.mu.Unlock()
	r.log(due...)
}

// Stats is what the metrics say of a Recorder.
type Stats struct {
	// Denied and Failed count the refusals with those outcomes.
	Denied, Failed int64
	// Unsent counts the events that the controller has yet to take.
	Unsent int
}

// Stats returns the present values.
func (r *Recorder) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := Stats{Denied: r.counts[audit.Denied], Failed: r.counts[audit.Failed]}
	for kind := range r.queues {
		stats.Unsent += len(r.queues[kind].events)
	}
	return stats
}

func (r *Recorder) log(events ...audit.Event) {
	for i := range events {
		logEvent(r.logger, &events[i])
	}
}
