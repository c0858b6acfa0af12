package replication

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// The leader of a mirror partition appends another cluster's batches at their own offsets, and refuses clients'
// writes. It stamps them with its own leader epoch, which the checksum does not cover, so that its followers
// replicate and truncate as they do for any partition.

// Mirror returns the partition's mirror state, or nil if it has never been a mirror. It takes no lock.
func (l *Leader) Mirror() *metadata.PartitionMirror { return l.mirror.Load() }

// setMirror is called with partition.mu held.
func (l *Leader) setMirror(state *metadata.PartitionMirror) {
	if before := l.Mirror(); state != nil && !state.ReadOnly() && (before == nil || before.ReadOnly()) {
		l.partition.log.ForgetProducersBelow(state.ProducersFrom)
	}
	l.mirror.Store(state)
}

// CheckWritable returns the error for a client's write if the partition is a mirror.
func (l *Leader) CheckWritable() error {
	switch state := l.Mirror(); {
	case !state.ReadOnly():
		return nil
	case state.Restoring():
		return kafkaerr.New(kerr.LeaderNotAvailable, "topic %s is being restored", l.partition.topic)
	case state.State == metadata.MirrorStopping || state.State == metadata.MirrorStopped:
		return kafkaerr.New(kerr.LeaderNotAvailable, "the mirror topic %s is about to take writes", l.partition.topic)
	}
	return kafkaerr.New(kerr.PolicyViolation, "topic %s is a read-only mirror of another cluster's topic; write to that cluster, "+
		"or end the mirroring with 'ikada link promote' or 'ikada link failover'", l.partition.topic)
}

// TakesMarkers reports whether this cluster's transactions end in the partition. They still do while it is
// reversing, because the operator may give that up.
func (l *Leader) TakesMarkers() bool {
	state := l.Mirror()
	return !state.ReadOnly() || state.State == metadata.MirrorReversing
}

// applyMirrorTruncation carries out the metadata.Truncation of a partition that is about to lead, if it has one.
func (p *Partition) applyMirrorTruncation() error {
	if p.state.Mirror == nil {
		return nil
	}
	t := p.state.Mirror.Truncation
	if t.LeaderEpoch == 0 || p.log.LatestEpoch() >= t.LeaderEpoch || p.log.LogEndOffset() <= t.Offset {
		return nil
	}
	p.logger().Info("truncating a mirror, to copy from its source", zap.Int64("from", p.log.LogEndOffset()), zap.Int64("to", t.Offset))
	if t.Offset == 0 {
		return p.log.TruncateFullyAndStartAt(0, nil)
	}
	return p.log.TruncateTo(t.Offset)
}

var errNotCopying = kafkaerr.New(kerr.NotLeaderForPartition, "the partition no longer copies from its source")

// AppendMirrored appends whole batches of the source, the first of which must not begin below the log end. It
// changes their leader epochs in place, and returns the new log end offset.
func (burst *AppendBurst) AppendMirrored(l *Leader, batches []byte) (int64, error) {
	l.assignEpoch(batches)
	log := l.partition.log
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if !l.Mirror().Copying() || batch.Batch(batches).BaseOffset() < log.LogEndOffset() {
		return 0, errNotCopying
	}
	return l.writeCopied(batches, burst)
}

// assignEpoch gives copied batches this leader's epoch, and leaves their offsets as they are.
func (l *Leader) assignEpoch(batches []byte) {
	for rest := batch.Batch(batches); len(rest) > 0; rest = rest[rest.Size():] {
		rest.AssignOffsets(rest.BaseOffset(), l.epoch)
	}
}

// writeCopied appends batches that have their offsets already. The caller holds partition.mu.
func (l *Leader) writeCopied(batches []byte, burst *AppendBurst) (int64, error) {
	log := l.partition.log
	_, err := l.write(batches, AckAll, burst, func(b batch.Batch) (storage.AppendInfo, error) { return storage.AppendInfo{}, log.AppendReplicated(b) })
	return log.LogEndOffset(), err
}

// OpenTransactions lists the producers that have a transaction open in the partition.
func (l *Leader) OpenTransactions() []storage.ProducerState {
	return slices.DeleteFunc(l.partition.log.Producers(), func(p storage.ProducerState) bool { return p.CurrentTxnFirstOffset < 0 })
}

// HasOpenTransaction reports whether a transaction has begun below the high watermark, and has not ended there.
func (l *Leader) HasOpenTransaction() bool {
	highWatermark := l.HighWatermark()
	return l.partition.log.LastStableOffset() < highWatermark
}

// AbortMirrored ends the open transactions of a mirror whose markers will never be copied.
func (l *Leader) AbortMirrored() error {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	if state := l.Mirror(); !state.Copying() && !state.Restoring() && (state == nil || state.State != metadata.MirrorStopped) {
		return errNotCopying
	}
	for _, p := range l.OpenTransactions() {
		marker := batch.Marker{
			ProducerID: p.ID, ProducerEpoch: p.Epoch, CoordinatorEpoch: max(p.CoordinatorEpoch, 0),
			Timestamp: max(time.Now().UnixMilli(), p.MarkerTimestamp+1),
		}
		if _, err := l.write(marker.Batch(), AckAll, nil, l.assignAndAppend); err != nil {
			return err
		}
	}
	return nil
}

// MirrorEnd returns the partition's mirror state with its log end offset, and whether every replica that may lead
// ends there. Unless that state is one in which the leader appends records, no later leader then has any beyond that end.
func (l *Leader) MirrorEnd() (state *metadata.PartitionMirror, end int64, committed bool) {
	if !l.partition.lockUnlessHung() {
		return l.Mirror(), l.LogEndOffset(), false
	}
	defer l.partition.mu.Unlock()
	return l.Mirror(), l.LogEndOffset(), l.IsCurrent() && l.tracker.EndIsFinal()
}

// FollowLogStart starts to raise a mirror's log start offset to its source's, as far as the log is committed. It
// returns the offset that the log will start at.
func (l *Leader) FollowLogStart(offset int64) (int64, error) {
	p := l.partition
	if !p.lockUnlessHung() {
		return 0, p.manager.hungError(p.disk())
	}
	defer p.mu.Unlock()
	if !l.IsCurrent() || !l.Mirror().Copying() {
		return 0, errNotCopying
	}
	offset = min(offset, l.HighWatermark())
	return offset, l.raiseLogStart(offset)
}

// raiseLogStart has storage delete the records below offset in the background, and the followers then do the same.
// The caller holds partition.mu.
func (l *Leader) raiseLogStart(offset int64) error {
	p := l.partition
	if offset <= p.log.LogStartOffset() {
		return nil
	}
	return p.log.DeleteBeforeAsync(offset, func(error) { // Storage reports a failure itself.
		p.mu.Lock()
		defer p.mu.Unlock()
		l.wakeFollowers(nil)
		p.notifyWatchers()
	})
}
