package replication

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// A repair drops a damaged log from the damage on, and fetches that again. What it drops may be
// the only sound copy of a batch, so the leader first checksums its own.

// askForRepair turns the position of a damaged log into a request for the leader's word.
func (f *follower) askForRepair(position *stream.FetchPartition) error {
	r := f.partition
	offset, damaged := r.log.FirstCorruptOffset()
	if !damaged {
		return nil
	}
	if !r.corruptionReported.Load() || r.manager.isElectable(r.state) {
		r.manager.lostReplicaReports.add(r)
		return errLostOrCorrupt
	}
	position.Flags, position.FetchOffset = stream.NeedsRepair, offset
	return nil
}

// verifyFrom runs in the background, since it may read the whole log.
func (f *followerState) verifyFrom(from int64) {
	l := f.cursor.leader
	l.partition.manager.yield("audit", l.partition.key)
	wanted := func() bool {
		l.partition.mu.Lock()
		defer l.partition.mu.Unlock()
		return l.IsCurrent() && l.followerOf(f.session.hello.Follower.Broker) == f
	}
	err := l.partition.log.VerifyFrom(from, wanted)
	for errors.Is(err, kerr.KafkaStorageError) && wanted() { // it says nothing about the log's contents
		notify.Sleep(l.partition.manager.ctx, refusedPause, nil)
		err = l.partition.log.VerifyFrom(from, wanted)
	}
	if err != nil {
		l.partition.logger().Error("a follower's damaged log stays as it is, because this one cannot replace all of it",
			zap.Int32("follower", f.session.hello.Follower.Broker), zap.Int64("from", from), zap.Error(err))
	} else if wanted() {
		f.vouched.Store(&from)
		f.cursor.queue()
		f.session.offer()
	}
}

// clearCorruptionIfIntact lets an only replica be compacted again, if its batches turn out to be sound.
func (l *Leader) clearCorruptionIfIntact() {
	r := l.partition
	r.manager.yield("absolve", r.key)
	if err := r.log.ClearCorruptionIfIntact(l.IsCurrent); err == nil && !r.isCorrupt() {
		r.corruptionReported.Store(false)
		r.logger().Warn("the only replica's batches are sound, so it no longer counts as damaged")
	}
}

func (f *followerState) vouchesFor(offset int64) bool {
	from := f.vouched.Load()
	return from != nil && *from <= offset
}

// repair follows the leader's word for the offsets from vouched on.
func (f *follower) repair(vouched int64) error {
	r := f.partition
	offset, damaged := r.log.FirstCorruptOffset()
	if !damaged || offset < vouched {
		return nil // the next position asks again
	}
	r.logger().Warn("repairing a damaged log from its leader", zap.Int64("from", offset), zap.Int32("leader", r.state.Leader))
	var err error
	if offset > r.log.LogStartOffset() {
		err = r.log.TruncateTo(offset)
	} else {
		err = r.log.TruncateFullyAndStartAt(0, nil) // earlier segments may be lost too, so the leader says where the log starts
	}
	r.corruptionReported.Store(err != nil)
	return err
}
