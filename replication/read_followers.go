package replication

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/notify"
)

// This file keeps track of the followers that consumers read from. A follower without readers is never visited,
// and one with readers only when something has changed, or once in each readerLinger.

// readerLinger is the least time for which a follower counts as having readers after the last has gone. It spans
// the pauses of a consumer without a fetch session, which watches the partition only during a request.
const readerLinger = 10 * time.Second

// noteReader has the leader send each new high watermark at once from now on.
func (f *follower) noteReader() {
	if r := &f.reads; !r.wasRead.Swap(true) && !r.hasReaders.Swap(true) {
		f.partition.manager.readFollowers.Store(f, nil)
		f.fetching.Refetch()
	}
}

// forgetReaders undoes noteReader. The leader hears of it with the partition's next fetch.
func (f *follower) forgetReaders() {
	f.partition.manager.readFollowers.Delete(f)
	f.reads.hasReaders.Store(false)
	if f.reads.wasRead.Swap(false) { // A reader has come just now, and may have found hasReaders still set.
		f.noteReader()
	}
}

// readFollowerChecks is what runContactChecks remembers from one call of check to the next.
type readFollowerChecks struct {
	// These are the inputs of canServe and Consume whose changes no partition reports, as of the last complete check.
	version         uint64
	hearsController bool
	currentMetadata bool
	hungDisk        *diskwatch.Disk
	silentLeaders   []int32
	// incomplete means that a partition was busy, so that the check must be repeated.
	incomplete bool
	lastExpiry time.Time
}

func (c *readFollowerChecks) check(m *ReplicaManager, now time.Time) {
	image := m.options.Cluster.Image()
	hearsController, currentMetadata, hungDisk := m.hearsController(), m.hasCurrentMetadata(), m.options.Logs.Disks().Hung()
	var silentLeaders []int32
	for broker := range image.Brokers() {
		if !m.hearsLeader(broker.ID) {
			silentLeaders = append(silentLeaders, broker.ID)
		}
	}
	if c.incomplete || c.version != image.Version() || c.hearsController != hearsController || c.currentMetadata != currentMetadata ||
		c.hungDisk != hungDisk || !slices.Equal(c.silentLeaders, silentLeaders) {
		c.version, c.hearsController, c.currentMetadata = image.Version(), hearsController, currentMetadata
		c.hungDisk, c.silentLeaders = hungDisk, silentLeaders
		c.incomplete = !m.wakeUnservedReaders()
	}
	if now.Sub(c.lastExpiry) >= readerLinger {
		c.lastExpiry = now
		m.expireReaders()
	}
}

// wakeUnservedReaders wakes the fetches that wait at a follower which can no longer serve them. It waits for no
// partition's lock, and reports whether it got all that it needed.
func (m *ReplicaManager) wakeUnservedReaders() (complete bool) {
	complete = true
	for key := range m.readFollowers.Range {
		f := key.(*follower)
		p, wasHung := f.partition, f.reads.seenHung
		switch f.reads.seenHung = p.IsOnHungDisk(); {
		case f.reads.seenHung:
			if !wasHung {
				notify.Poke(m.clientsStuck)
			}
		case !f.isCurrent():
			m.readFollowers.Delete(f)
		case f.canServe() && m.hasCurrentMetadata():
		case p.mu.TryLock():
			p.notifyWatchers()
			p.mu.Unlock()
		default:
			complete = false
		}
	}
	return complete
}

// expireReaders forgets the followers that have not been read since its last call, and that no fetch watches.
func (m *ReplicaManager) expireReaders() {
	for key := range m.readFollowers.Range {
		f := key.(*follower)
		if p := f.partition; !f.reads.wasRead.Swap(false) && p.mu.TryLock() {
			watched := len(p.watchers) > 0
			if p.mu.Unlock(); !watched || !f.isCurrent() {
				f.forgetReaders()
			}
		}
	}
}
