package replication

import (
	"fmt"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/throttle"
	"github.com/ikada-io/ikada/replication/internal/workqueue"
	"github.com/ikada-io/ikada/storage"
)

// A job is a change to one partition that may wait for the disk: creating or removing its log,
// changing its role or settings, or truncating it. A partition runs one job at a time, in the order
// of submission. That is what keeps a role change from overlapping a truncation, so a job needs no
// lock while it waits.

// workersPerPool is how many jobs of one kind run at once in a log directory.
const workersPerPool = 4

// logName is the name of a log's directory. Jobs are ordered by it, rather than by topic ID, so that
// a deleted topic's log is gone before that of a new topic with the same name is created.
type logName struct {
	topic     string
	partition int32
}

// logDirWorkers runs the jobs of one log directory. Role changes have workers of their own, so that a
// failover does not queue behind the creation of a large topic.
type logDirWorkers struct {
	// index numbers the directories from 0.
	index int32
	roles *workqueue.Pool
	// slow is for the jobs that create files or sync them.
	slow *workqueue.Pool
	// deleter has one worker, which deletes all that is in toDelete with one sync of the directory.
	deleter *workqueue.Pool

	mu       sync.Mutex
	toDelete []*storage.Log
	deleted  []func() // to be called when toDelete has been deleted
}

func (m *ReplicaManager) workersOf(dir *storage.LogDir) *logDirWorkers {
	m.workersMu.Lock()
	defer m.workersMu.Unlock()
	if m.workers[dir] == nil {
		m.workers[dir] = &logDirWorkers{
			index:   int32(len(m.workers)),
			roles:   workqueue.NewPool(workersPerPool, &m.routines),
			slow:    workqueue.NewPool(workersPerPool, &m.routines),
			deleter: workqueue.NewPool(1, &m.routines),
		}
	}
	return m.workers[dir]
}

// submit queues a job of p. When its turn comes, start hands the work to a pool without blocking,
// and has done called afterwards. finished is called in any case, even if jobs have been stopped.
func (p *Partition) submit(start func(done func()), finished func()) {
	m := p.manager
	m.jobs.Submit(logName{p.topic, p.key.Partition}, func(release func()) {
		done := func() {
			release()
			finished()
		}
		if m.jobsCtx.Err() != nil {
			done()
			return
		}
		start(done)
	})
}

// runOn runs work on a pool, unless jobs have been stopped, and then calls done. If the log's directory
// has failed, the replica goes offline. Any other error stops all jobs, and through AwaitApplied the broker.
func (p *Partition) runOn(pool *workqueue.Pool, work func() error, done func()) {
	pool.Submit(func() {
		defer done()
		if p.manager.jobsCtx.Err() != nil {
			return
		}
		if err := work(); !p.goOfflineIfDirFailed() {
			p.stopJobsOn(err)
		}
	})
}

func (p *Partition) stopJobsOn(err error) {
	if err != nil {
		p.manager.stopJobs(fmt.Errorf("partition %d of topic %s: %w", p.key.Partition, p.topic, err))
	}
}

// partitionUpdate is all that the metadata says about a partition.
type partitionUpdate struct {
	state    *metadata.Partition
	settings *config.Topic
	limits   *throttle.Limits
}

// submitUpdate gives the partition its settings, throttle and role, and a log if it has none. If such a job
// is already queued, that applies the newer update instead, so that a hung disk builds up no backlog.
func (p *Partition) submitUpdate(state *metadata.Partition, settings *config.Topic, limits *throttle.Limits, finished func()) {
	if p.nextUpdate.Swap(&partitionUpdate{state, settings, limits}) != nil {
		finished() // The change counts as applied only after the earlier one, whose job that is.
		return
	}
	var created *storage.Log
	p.submit(func(done func()) {
		next := p.nextUpdate.Swap(nil)
		settings := next.settings
		update := func() error {
			if err := p.configure(settings); err != nil {
				return err
			}
			p.setThrottle(next.limits)
			return p.applyState(next.state)
		}
		switch current := p.settings.Load(); {
		case p.logOutOfReach:
			done()
		case p.log == nil:
			p.createLog(settings, update, func() {
				if !p.logOutOfReach {
					created = p.log
				}
				done()
			})
		case current != nil && (current.FlushMessages == 1) != (settings.FlushMessages == 1):
			p.runOn(p.workers.slow, update, done) // The log takes a checkpoint to record this.
		default:
			p.runOn(p.workers.roles, update, done)
		}
	}, func() { p.finishOnceDurable(created, finished) })
}

// finishOnceDurable calls finished once a new log, unless that is nil, would survive a power cut. The
// broker then records that the log exists, after which a missing log counts as lost. The partition's
// later jobs do not wait for the flush.
func (p *Partition) finishOnceDurable(created *storage.Log, finished func()) {
	if created == nil {
		finished()
		return
	}
	// The wait fails only with the log's directory, which takes the replica offline.
	created.WhenCreated(func(error) { finished() })
}

// createLog chooses a log directory, and on that one's workers creates the log and then calls update.
// If that fails, the replica is offline until a later attempt succeeds.
func (p *Partition) createLog(settings *config.Topic, update func() error, done func()) {
	m := p.manager
	again := func(done func()) { p.createLog(settings, update, done) }
	reserved, err := m.options.Logs.Reserve(p.logID())
	if err != nil {
		p.retryLog(err, again)
		done()
		return
	}
	endCreation := p.beginCreation(reserved.LogDir())
	p.runOn(m.workersOf(reserved.LogDir()).slow, func() error {
		defer endCreation()
		log, err := reserved.Create(logConfig(p.topic, settings))
		if err != nil {
			p.retryLog(err, again)
			return nil
		}
		p.takeLog(log)
		return update()
	}, done)
}

// submitStop ends the partition's role.
func (p *Partition) submitStop(finished func()) {
	p.submit(func(done func()) {
		if p.log == nil {
			p.manager.logRetries.cancel(p)
			done()
			return
		}
		p.runOn(p.workers.roles, func() error { p.stop(); return nil }, done)
	}, finished)
}

// submitRemoval ends the partition's role, and then deletes its log or keeps it as a stray.
func (p *Partition) submitRemoval(deleteLog bool, finished func()) {
	m := p.manager
	remove := func() error {
		p.stop()
		m.partitions.Delete(p.key)
		p.clearOffline()
		return nil
	}
	p.submit(func(done func()) {
		if p.log == nil || p.logOutOfReach {
			p.clearOffline()
			p.removeUnloadedLog(deleteLog, done)
			return
		}
		p.runOn(p.workers.roles, remove, func() {
			if deleteLog {
				m.deleteLog(p.workers, p.log, done)
			} else {
				p.runOn(p.workers.slow, func() error { m.markStray(p.log); return nil }, done)
			}
		})
	}, finished)
}

// deleteLog deletes a log together with the others of its directory that are waiting by then.
func (m *ReplicaManager) deleteLog(w *logDirWorkers, log *storage.Log, done func()) {
	w.mu.Lock()
	w.toDelete, w.deleted = append(w.toDelete, log), append(w.deleted, done)
	first := len(w.toDelete) == 1
	w.mu.Unlock()
	if !first {
		return
	}
	w.deleter.Submit(func() {
		w.mu.Lock()
		logs, deleted := w.toDelete, w.deleted
		w.toDelete, w.deleted = nil, nil
		w.mu.Unlock()
		if m.jobsCtx.Err() == nil {
			m.log.Info("deleting replicas", zap.Int("count", len(logs)))
			_ = m.options.Logs.Delete(logs...) // An error is a directory's failure, which that reports itself.
		}
		for _, done := range deleted {
			done()
		}
	})
}

func (m *ReplicaManager) markStray(log *storage.Log) {
	m.log.Warn("the metadata has no place for this directory; it is kept with the suffix -stray", zap.String("dir", log.Dir()))
	_ = m.options.Logs.MarkStray(log) // An error is the directory's failure, which that reports itself.
}
