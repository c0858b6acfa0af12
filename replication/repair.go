package replication

import (
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// A follower that cannot repair its log in place drops it from the first corrupt offset on, and fetches
// that part again. What it drops may include the only intact copy of some other batch, so it first asks
// the leader to verify the checksums of its own log from that offset.

// intactCheckInterval is how often a corrupt only replica looks whether its first corrupt offset has moved.
const intactCheckInterval = time.Second

func (p *Partition) isCorrupt() bool {
	_, corrupt := p.log.FirstCorruptOffset()
	return corrupt
}

// askForRepair turns the fetch of a log that is corrupt from offset into a request for that check.
// While the controller still counts on the log, or it may yet be repaired in place, the partition is
// left out of the session instead. The caller holds partition.mu.
func (f *follower) askForRepair(request *stream.FetchPartition, offset int64) {
	p := f.partition
	if !p.corruptionReported.Load() || isElectable(p.state, p.manager.self.Broker) {
		p.manager.lostReplicaReports.add(p)
		request.Flags = stream.Forget
		return
	}
	if f.repairInPlace() {
		request.Flags = stream.Forget
		return
	}
	request.Flags, request.FetchOffset = stream.NeedsRepair, offset
}

// truncateCorrupt drops the corrupt part of the log, given that the leader has verified its own from
// verifiedFrom on. It is called by a job.
func (f *follower) truncateCorrupt(verifiedFrom int64) error {
	p := f.partition
	offset, corrupt := p.log.FirstCorruptOffset()
	if !corrupt || offset < verifiedFrom {
		return nil // If earlier corruption has been found meanwhile, the next fetch asks again.
	}
	p.logger().Warn("repairing a corrupt log from its leader", zap.Int64("from", offset), zap.Int32("leader", p.state.Leader))
	var err error
	if offset > p.log.LogStartOffset() {
		err = p.log.TruncateTo(offset)
	} else {
		// Earlier segments may be lost too, so the leader is left to say where the log starts.
		err = p.log.TruncateFullyAndStartAt(0, nil)
	}
	p.corruptionReported.Store(err != nil)
	return err
}

// clearCorruptionIfIntact is for a partition's only replica, which has nobody to be repaired from. If
// all its batches pass their checksums, the log stops counting as corrupt and can be compacted again.
// That may read the whole log, so it has a goroutine of its own. It tries again whenever segments have been
// deleted, since the corruption may have gone with them.
func (l *Leader) clearCorruptionIfIntact() {
	p := l.partition
	wanted := func() bool { return l.IsCurrent() && p.manager.ctx.Err() == nil }
	for triedFrom := int64(-1); wanted() && p.isCorrupt(); notify.Sleep(p.manager.ctx, intactCheckInterval, nil) {
		from, _ := p.log.FirstCorruptOffset()
		if from == triedFrom {
			continue
		}
		if triedFrom = from; p.log.ClearCorruptionIfIntact(wanted) == nil && !p.isCorrupt() {
			p.corruptionReported.Store(false)
			p.logger().Warn("the only replica's batches are intact, so it no longer counts as corrupt")
		}
	}
}
