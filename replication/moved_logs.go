package replication

import (
	"context"

	"github.com/ikada-io/ikada/storage"
)

// adoptMovedLogs has each partition whose log has moved to another directory call adoptLogDir.
func (m *ReplicaManager) adoptMovedLogs(_ context.Context, logs []*storage.Log) error {
	for _, log := range logs {
		if p := m.Partition(KeyOf(log.ID())); p != nil && p.log == log {
			p.submit(func(done func()) { p.runOn(m.workersOf(log.LogDir()).roles, p.adoptLogDir, done) }, func() {})
		}
	}
	return nil
}

// adoptLogDir gives the partition the workers and the fetcher of the directory that holds its log, so that
// trouble with the one that it has left no longer concerns it. It is called by a job.
func (p *Partition) adoptLogDir() error {
	m, dir := p.manager, p.log.LogDir()
	if m.Partition(p.key) != p || dir.Failure() != nil {
		return nil
	}
	p.clearOffline()
	workers := m.workersOf(dir)
	if workers == p.workers {
		return nil
	}
	p.mu.Lock()
	p.workers = workers
	if f := p.follower.Load(); f != nil {
		f.stop()
	}
	p.mu.Unlock()
	return p.applyState(p.state)
}
