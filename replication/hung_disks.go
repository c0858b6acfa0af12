package replication

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// An append to a disk that hangs holds its Partition.mu for as long as that lasts, and nothing can make it
// return. This file keeps that from spreading:
//
//   - Whoever serves many partitions takes their locks with lockUnlessHung.
//   - The followers' sessions, which may be waiting already, are replaced by ones without those partitions.
//   - A leader that the controller has replaced is deposed without its lock, and so without its job.

const (
	// While the disk is hung, a lock that cannot be had in lockAttempts tries, lockPause apart, is taken to
	// be held by an operation that hangs.
	lockAttempts = 4
	lockPause    = time.Millisecond
	// hungPatience is how long after a disk has been found hung requests wait for another leader, or for the
	// disk. They look every hungPollInterval.
	hungPatience     = 2 * time.Second
	hungPollInterval = 20 * time.Millisecond
)

func (p *Partition) disk() *diskwatch.Disk { return p.log.LogDir().Disk() }

// IsOnHungDisk reports whether the disk of the partition's log hangs. It takes no lock.
func (p *Partition) IsOnHungDisk() bool { return p.disk().Hung() }

// lockUnlessHung locks p.mu, or gives up and returns false if that is held while the disk is hung.
func (p *Partition) lockUnlessHung() bool {
	if p.mu.TryLock() {
		return true
	}
	disk := p.disk()
	if disk == nil {
		p.mu.Lock()
		return true
	}
	if !disk.Hung() {
		// A goroutine waits in the caller's place, because a wait for a mutex cannot be given up.
		locked, abandoned := make(chan struct{}), disk.WhenHung()
		go func() {
			p.mu.Lock()
			select {
			case locked <- struct{}{}:
			case <-abandoned:
				p.mu.Unlock()
			}
		}()
		select {
		case <-locked:
			return true
		case <-abandoned:
		}
	}
	for range lockAttempts {
		if time.Sleep(lockPause); p.mu.TryLock() {
			return true
		}
	}
	return false
}

// checkNotBlocked is for a request to a leader whose disk is hung. It returns nil if the partition's lock
// is free, so that what is in memory stays readable.
func (l *Leader) checkNotBlocked(ctx context.Context) error {
	p := l.partition
	for l.IsCurrent() {
		if p.lockUnlessHung() {
			p.mu.Unlock()
			return nil
		}
		if p.disk().HungFor() >= hungPatience || !notify.Sleep(ctx, hungPollInterval, nil) {
			return p.manager.hungError(p.disk())
		}
	}
	return kerr.NotLeaderForPartition
}

func (m *ReplicaManager) hungError(disk *diskwatch.Disk) error {
	return kafkaerr.New(kerr.KafkaStorageError, "the disk of broker %d that holds %s hangs", m.self.Broker, disk.Dir())
}

// hungDiskOf returns the disk of this broker's replica of a partition if that is hung, and otherwise nil.
func (m *ReplicaManager) hungDiskOf(key metadata.TopicIDPartition) *diskwatch.Disk {
	if dir := m.logDirOf(key); dir != nil && dir.Disk().Hung() {
		return dir.Disk()
	}
	return nil
}

// isHiddenFromFollowers reports whether a partition is left out of the followers' sessions, which those in
// other directories need.
func (p *Partition) isHiddenFromFollowers() bool { return p.disk().Hung() && p.manager.hasSeveralDirs }

// runDiskChecks acts on each change in the state of the disks and, while one is hung, of the metadata.
func (m *ReplicaManager) runDiskChecks() {
	logs := m.options.Logs
	hung := hungLeaders{}
	disksChanged, impairmentChanged := logs.Disks().Changed(), logs.ImpairmentChanged()
	for {
		var applied <-chan struct{}
		if logs.Disks().Hung() == nil {
			clear(hung)
		} else {
			applied = m.progress.moved.Next()
			hung.update(m)
		}
		select {
		case <-disksChanged:
			disksChanged = logs.Disks().Changed()
			m.requestLogDirReport()
			m.showToFollowers()
			m.lostReplicaReports.add() // Those that were postponed may be ready.
		case <-impairmentChanged:
			impairmentChanged = logs.ImpairmentChanged()
			m.requestLogDirReport()
		case <-applied:
		case <-m.ctx.Done():
			return
		}
	}
}

// showToFollowers has the fetches answered that waited while their partitions were hidden.
func (m *ReplicaManager) showToFollowers() {
	for p := range m.allPartitions {
		if m.hasSeveralDirs && p.leader.Load() != nil && !p.disk().Hung() {
			m.fetchServer.PartitionChanged(p.key)
		}
	}
}

// ClientsStuck has a token when other brokers can serve the clients of partitions whose disk hangs here: those
// of a leader that has been replaced, or of a follower. The requests that are stuck in such partitions cannot be
// answered, so their clients must be sent away by other means.
func (m *ReplicaManager) ClientsStuck() <-chan struct{} { return m.clientsStuck }

// hungLeaders holds the leaders whose disks are hung.
type hungLeaders map[*Leader]struct{}

func (hung hungLeaders) update(m *ReplicaManager) {
	added := false
	for p := range m.allPartitions {
		if l := p.leader.Load(); l != nil && l.IsCurrent() && p.disk().Hung() {
			_, known := hung[l]
			hung[l], added = struct{}{}, added || !known
		}
	}
	if added && m.hasSeveralDirs {
		m.fetchServer.DropSessions()
	}
	image := m.options.Cluster.Image()
	var deposed []*Leader
	for l := range hung {
		p := l.partition
		switch state := image.Partition(p.key); {
		case !p.disk().Hung():
		case state == nil || state.LeaderEpoch != l.epoch:
			l.depose()
			deposed = append(deposed, l)
		default:
			continue
		}
		delete(hung, l)
	}
	if len(deposed) > 0 {
		notify.Poke(m.clientsStuck)
	}
	for _, l := range deposed {
		if p := l.partition; p.lockUnlessHung() {
			l.wakeWaiters()
			p.notifyWatchers()
			p.mu.Unlock()
		}
	}
}

// depose ends the epoch for every request and for the listeners. The partition's next job still has to end
// the role, and so it takes no other before an append in flight has returned.
func (l *Leader) depose() {
	p := l.partition
	p.listenersMu.Lock()
	defer p.listenersMu.Unlock()
	if l.deposed.Store(true); p.leader.Load() == l {
		p.tellListeners(nil)
	}
}

// tellListeners is called with p.listenersMu held.
func (p *Partition) tellListeners(leader *Leader) {
	for _, listener := range p.manager.listeners {
		listener(p.topic, p.key.Partition, leader)
	}
}
