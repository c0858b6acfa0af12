package replication

import (
	"context"
	"slices"
	"sync"

	"github.com/ikada-io/ikada/storage"
)

// The replicas of a log directory that has failed, or that was missing at the start, stay offline until
// the broker restarts. They get no new logs meanwhile, because the old ones may come back, and may be the
// only complete ones. A replica that is removed and then assigned again is a new one, and does get a log.

// OnLogDirFailure takes the replicas of a failed log directory offline, and then releases the directory.
// It does not block.
func (m *ReplicaManager) OnLogDirFailure(dir *storage.LogDir) { m.failedDirs.add(dir) }

// takeDirsOffline has the controller told first, as that needs neither the disk nor a partition's lock.
func (m *ReplicaManager) takeDirsOffline(_ context.Context, dirs []*storage.LogDir) error {
	for _, dir := range dirs {
		var partitions []*Partition
		for p := range m.allPartitions {
			if p.log.LogDir() == dir {
				partitions = append(partitions, p)
			}
		}
		slices.SortFunc(partitions, func(a, b *Partition) int { return a.key.Compare(b.key) })
		m.setAllOffline(partitions, dir.Failure())
		var jobs sync.WaitGroup
		for _, p := range partitions {
			jobs.Add(1)
			// Every job takes the replica offline if its directory has failed, but the log may have just moved out.
			p.submit(func(done func()) { p.runOn(p.workers.roles, p.adoptLogDir, done) }, jobs.Done)
		}
		m.routines.Go(func() {
			jobs.Wait()
			dir.Release()
		})
	}
	return nil
}

// setAllOffline is setOffline for a caller that is not a job. It skips the partitions that a job has
// removed meanwhile.
func (m *ReplicaManager) setAllOffline(partitions []*Partition, cause error) {
	m.offline.mu.Lock()
	for _, p := range partitions {
		if m.Partition(p.key) == p {
			m.offline.reasons[p.key] = offlineReason{cause: cause}
		}
	}
	m.offline.mu.Unlock()
	m.requestLogDirReport()
}

// goOfflineIfDirFailed gives up the partition's role and its log if the log's directory has failed, and
// reports whether it has. It is called by a job.
func (p *Partition) goOfflineIfDirFailed() bool {
	if p.log == nil {
		return false
	}
	cause := p.log.LogDir().Failure() // It is read once, because a move may change the directory.
	if cause == nil {
		return false
	}
	if m := p.manager; m.Partition(p.key) == p {
		p.setOffline(offlineReason{cause: cause})
		p.stop()
		m.partitions.Delete(p.key)
		m.options.Logs.Ignore(p.log)
		p.logOutOfReach = true
	}
	return true
}
