package replication

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// A replica whose log cannot be created or loaded is offline, and the broker tries again until it
// succeeds or the replica is removed.

const (
	// Every retryInterval, retryBatch replicas are tried in turn. Further batches follow at once only
	// while some succeed, so a broker that stays full does not do more work for having more replicas.
	retryInterval = time.Second
	retryBatch    = 64
	// retryWarningInterval is the least time between two warnings, since thousands of logs may fail alike.
	retryWarningInterval = 10 * time.Second
)

// logRetries holds the partitions that wait for a log. No other lock is taken under mu.
type logRetries struct {
	warnings rate.Sometimes
	added    chan struct{}

	mu sync.Mutex
	// attempts has, for each partition, the job that gives it its log and its newest state.
	attempts map[*Partition]func(done func())
	// running holds the partitions whose attempt has been submitted, and has not finished.
	running map[*Partition]bool
}

func newLogRetries() *logRetries {
	return &logRetries{
		warnings: rate.Sometimes{Interval: retryWarningInterval}, added: make(chan struct{}, 1), attempts: map[*Partition]func(func()){},
		running: map[*Partition]bool{},
	}
}

func (r *logRetries) attemptOf(p *Partition) func(done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempts[p]
}

// cancel is called by a job that has given p its log, or after which p must not get one.
func (r *logRetries) cancel(p *Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.attempts, p)
}

// isIdle reports whether p waits for a log, and no attempt is running for it.
func (r *logRetries) isIdle(p *Partition) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempts[p] != nil && !r.running[p]
}

func (r *logRetries) beginAttempt(p *Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[p] = true
}

func (r *logRetries) endAttempt(p *Partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.running, p); r.attempts[p] != nil {
		notify.Poke(r.added)
	}
}

func (r *logRetries) waiting() []*Partition {
	r.mu.Lock()
	partitions := slices.Collect(maps.Keys(r.attempts))
	r.mu.Unlock()
	slices.SortFunc(partitions, func(a, b *Partition) int { return a.key.Compare(b.key) })
	return partitions
}

// retryLog takes the replica offline for lack of a log, and has attempt run later. It is called by a job.
func (p *Partition) retryLog(cause error, attempt func(done func())) {
	m, reason := p.manager, offlineReason{cause: cause, uncreated: !p.unloaded, unloaded: p.unloaded}
	if before, offline := m.offline.get(p.key); !offline || before.text() != reason.text() {
		m.logRetries.warnings.Do(func() {
			p.logger().Warn("a replica is offline because it cannot get its log; others may be too", zap.Error(cause))
		})
		p.setOffline(reason)
	}
	m.logRetries.mu.Lock()
	m.logRetries.attempts[p] = attempt
	m.logRetries.mu.Unlock()
	notify.Poke(m.logRetries.added)
	if m.mustReportAsLost(m.options.Cluster.Image(), p) {
		m.missingLogReports.add(p)
	}
}

// runLogRetries goes round the partitions that wait for a log, until m closes.
func (m *ReplicaManager) runLogRetries() {
	for {
		select {
		case <-m.logRetries.added:
		case <-m.ctx.Done():
			return
		}
		succeeded := false
		for batch := range slices.Chunk(m.logRetries.waiting(), retryBatch) {
			batch = slices.DeleteFunc(batch, func(p *Partition) bool { return !m.logRetries.isIdle(p) })
			if len(batch) == 0 {
				continue
			}
			if !succeeded && !notify.Sleep(m.ctx, retryInterval, nil) {
				return
			}
			succeeded = m.retryLogs(batch)
		}
	}
}

// retryLogs makes one attempt for each partition, and reports whether any no longer waits. It waits for them
// only for retryInterval, so that a disk that hangs holds up no other.
func (m *ReplicaManager) retryLogs(partitions []*Partition) bool {
	finished := make(chan struct{}, len(partitions))
	for _, p := range partitions {
		m.logRetries.beginAttempt(p)
		p.submit(func(done func()) {
			if attempt := m.logRetries.attemptOf(p); attempt != nil {
				attempt(done)
			} else {
				done()
			}
		}, func() {
			m.logRetries.endAttempt(p)
			finished <- struct{}{}
		})
	}
	waiting, cancel := context.WithTimeout(m.ctx, retryInterval)
	defer cancel()
	for range partitions {
		select {
		case <-finished:
		case <-waiting.Done():
		}
	}
	return slices.ContainsFunc(partitions, func(p *Partition) bool { return m.logRetries.attemptOf(p) == nil })
}

// mustReportAsLost reports whether the controller counts on a replica that waits for its log, at a
// cluster level that knows no offline replicas. Another replica then leads only if this one is lost.
func (m *ReplicaManager) mustReportAsLost(image *metadata.Image, p *Partition) bool {
	state := image.Partition(p.key)
	return image.Cluster().Level < version.LevelLogDirs && state != nil && isElectable(state, m.self.Broker) && m.logRetries.attemptOf(p) != nil
}

func (m *ReplicaManager) reportMissingLogs(ctx context.Context, partitions []*Partition) error {
	var keys []metadata.TopicIDPartition
	image := m.options.Cluster.Image()
	for _, p := range partitions {
		if m.mustReportAsLost(image, p) {
			keys = append(keys, p.key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	slices.SortFunc(keys, metadata.TopicIDPartition.Compare)
	return m.options.Controller.ReportLost(ctx, m.self.Broker, m.self.BrokerEpoch, keys)
}

func (p *Partition) logID() storage.ID {
	return storage.ID{TopicID: p.key.Topic, Topic: p.topic, Partition: p.key.Partition}
}

// takeLog ends the wait for a log. It is called by a job.
func (p *Partition) takeLog(log *storage.Log) {
	m := p.manager
	m.logRetries.cancel(p)
	// Start has reported a missing log as lost, but not an unloaded one that turns out to be corrupt.
	_, corrupt := log.FirstCorruptOffset()
	p.suspended = p.unloaded && corrupt
	p.setLog(log)
	if p.suspended {
		p.corruptionReported.Store(false)
		m.lostReplicaReports.add(p)
	}
	p.clearOffline()
}

// removeUnloadedLog is the removal of a replica that has no log in use. It is called by a job.
func (p *Partition) removeUnloadedLog(deleteLog bool, done func()) {
	m := p.manager
	m.logRetries.cancel(p)
	switch log := m.options.Logs.TakeUnloaded(p.logID()); {
	case log == nil:
		done()
	case deleteLog:
		m.deleteLog(m.workersOf(log.LogDir()), log, done)
	default:
		p.runOn(m.workersOf(log.LogDir()).slow, func() error { m.markStray(log); return nil }, done)
	}
}
