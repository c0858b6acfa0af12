package replication

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/storage"
)

// From version.LevelRepair, a corrupt replica asks all the others for just its corrupt batches, whether it
// leads or follows. It keeps its sound batches throughout, so replicas that are corrupt in different
// places repair each other in any order.

const (
	// maxRepairs limits how many logs a broker repairs by itself at a time.
	maxRepairs = 4
	// The pause after a repair that has failed doubles from minRepairPause to maxRepairPause. An attempt
	// reads the whole log, so repairPauseFactor times its duration is added.
	minRepairPause    = 250 * time.Millisecond
	maxRepairPause    = 30 * time.Second
	repairPauseFactor = 10
)

// Repair is storage.Log.Repair for the operator, who alone can accept a loss. The followers then take
// what replaces the lost batches from this log.
func (l *Leader) Repair(ctx context.Context, acceptLoss bool) (storage.RepairResult, error) {
	return l.partition.repair(ctx, l.IsCurrent, acceptLoss)
}

// SoundBatches answers another replica's repair, whatever the partition's role.
func (p *Partition) SoundBatches(query storage.SoundBatchesQuery) ([]byte, error) {
	return p.log.SoundBatches(query)
}

// repair makes one attempt, which ends if isCurrent turns false.
func (p *Partition) repair(ctx context.Context, isCurrent func() bool, acceptLoss bool) (storage.RepairResult, error) {
	m := p.manager
	p.mu.Lock()
	state, current := p.state, isCurrent()
	p.mu.Unlock()
	if !current {
		return storage.RepairResult{}, kerr.NotLeaderForPartition
	}
	// The leader is asked first, because its log is the one to match if it has given up batches.
	brokers := slices.Concat([]int32{state.Leader}, state.Replicas)
	options := storage.RepairOptions{AcceptLoss: acceptLoss, Wanted: func() bool { return isCurrent() && ctx.Err() == nil }}
	for i, id := range brokers {
		if id != m.self.Broker && slices.Index(brokers, id) == i {
			options.Replicas = append(options.Replicas, func(q storage.SoundBatchesQuery) ([]byte, error) {
				return m.options.SoundBatches(ctx, id, p.key, q)
			})
		}
	}
	result, err := p.log.Repair(options)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isCorrupt() {
		p.corruptionReported.Store(false)
	}
	if l := p.leader.Load(); l != nil {
		l.wakeFollowers(nil) // Some may be waiting at a batch that could not be read.
	}
	return result, err
}

func (m *ReplicaManager) canRepairInPlace() bool {
	return m.options.Cluster.Image().Cluster().Level >= version.LevelRepair
}

// keepRepairing tries until the log is sound or the role has ended. It calls onOutcome after each attempt
// that was not merely interrupted, or that the cluster level does not allow. The controller must know of
// the corruption already.
func (p *Partition) keepRepairing(isCurrent func() bool, onOutcome func()) {
	m := p.manager
	logged := false
	for pause := minRepairPause; isCurrent() && p.isCorrupt(); pause = min(2*pause, maxRepairPause) {
		var took time.Duration
		var result storage.RepairResult
		var err error
		if m.canRepairInPlace() {
			select {
			case m.repairs <- struct{}{}:
			case <-m.ctx.Done():
				return
			}
			began := time.Now()
			result, err = p.repair(m.ctx, isCurrent, false)
			took = time.Since(began)
			<-m.repairs
		}
		interrupted := errors.Is(err, kerr.NotLeaderForPartition)
		if !interrupted || pause == maxRepairPause {
			onOutcome()
		}
		if !p.isCorrupt() {
			return
		}
		if !logged && !interrupted && (err != nil || len(result.Lost) > 0) {
			logged = true
			p.logger().Warn("cannot restore all corrupt batches from the other replicas for now", zap.Int("ranges_sound_nowhere", len(result.Lost)), zap.Error(err))
		}
		if !notify.Sleep(m.ctx, pause+repairPauseFactor*took, nil) {
			return
		}
	}
}

// repairInPlace starts the follower's repair if it has not begun, and reports whether to go on waiting for
// it. The caller holds partition.mu.
func (f *follower) repairInPlace() (wait bool) {
	p := f.partition
	// Such a log is copied afresh. A compacted one is sure to have gaps, and may be needed to repair a lone leader.
	if !f.repairing && p.log.HasUnprovenGaps() && (len(p.state.ISR) > 1 || !p.settings.Load().Compact) {
		return false
	}
	if !f.repairing {
		f.repairing, f.repairFailed = true, !p.manager.canRepairInPlace()
		p.manager.routines.Go(func() {
			p.keepRepairing(f.isCurrent, func() {
				p.mu.Lock()
				defer p.mu.Unlock()
				f.repairFailed = p.isCorrupt()
				f.fetching.Refetch()
			})
			p.mu.Lock()
			defer p.mu.Unlock()
			f.repairing = false
		})
	}
	return !f.repairFailed
}
