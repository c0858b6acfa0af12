package replication

import (
	"sync"
	"time"

	"go.uber.org/zap"
)

// routineEventInterval is the least time between two INFO lines about one kind of event.
const routineEventInterval = 10 * time.Second

// routineEvent logs something that needs no operator, and that a failover or a restart may bring about in thousands of
// partitions at once. Each occurrence has a DEBUG line, and one INFO line sums them up. No other lock is taken under mu.
type routineEvent struct {
	message string

	mu sync.Mutex
	// count is the number of occurrences since lastSummary, and first is the partition of the earliest.
	count       int
	first       logName
	lastSummary time.Time
}

func (e *routineEvent) note(p *Partition, fields ...zap.Field) {
	p.logger().Debug(e.message, fields...)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.count++; e.count == 1 {
		e.first = logName{p.topic, p.key.Partition}
	}
}

// summarize logs the occurrences since the last summary, if there are any and that one is at least as old as interval.
func (e *routineEvent) summarize(log *zap.Logger, interval time.Duration) {
	e.mu.Lock()
	count, first := e.count, e.first
	due := count > 0 && time.Since(e.lastSummary) >= interval
	if due {
		e.count, e.lastSummary = 0, time.Now()
	}
	e.mu.Unlock()
	if due {
		log.Info(e.message, zap.Int("partitions", count), zap.String("first_topic", first.topic), zap.Int32("first_partition", first.partition))
	}
}

// routineEvents are those of one ReplicaManager.
type routineEvents struct{ droppedUncommitted, copiedAfresh routineEvent }

func newRoutineEvents() *routineEvents {
	return &routineEvents{
		droppedUncommitted: routineEvent{message: "dropping uncommitted records that the leader does not have"},
		copiedAfresh:       routineEvent{message: "the log is too far behind to be continued; copying it afresh"},
	}
}

func (r *routineEvents) summarize(log *zap.Logger, interval time.Duration) {
	r.droppedUncommitted.summarize(log, interval)
	r.copiedAfresh.summarize(log, interval)
}
