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
func (f *follower) askForRepair(position *stream.Position) error {
	r := f.replica
	offset, damaged := r.log.FirstCorruptOffset()
	if !damaged {
		return nil
	}
	if !r.damageReported.Load() || r.manager.candidate(r.partition) {
		r.manager.suspects.add(r)
		return errUnsound
	}
	position.Flags, position.End = stream.Damaged, offset
	return nil
}

// audit runs in the background, since it may read the whole log.
func (f *feed) audit(from int64) {
	l := f.cursor.leader
	l.replica.manager.awaitTurn("audit", l.replica.key)
	wanted := func() bool {
		l.replica.mu.Lock()
		defer l.replica.mu.Unlock()
		return l.Current() && l.feedOf(f.session.hello.Follower.Broker) == f
	}
	err := l.replica.log.VerifyFrom(from, wanted)
	for errors.Is(err, kerr.KafkaStorageError) && wanted() { // it says nothing about the log's contents
		notify.Sleep(l.replica.manager.ctx, refusedPause, nil)
		err = l.replica.log.VerifyFrom(from, wanted)
	}
	if err != nil {
		l.replica.logger().Error("a follower's damaged log stays as it is, because this one cannot replace all of it",
			zap.Int32("follower", f.session.hello.Follower.Broker), zap.Int64("from", from), zap.Error(err))
	} else if wanted() {
		f.vouched.Store(&from)
		f.cursor.queue()
		f.session.offer()
	}
}

// absolve lets an only replica be compacted again, if its batches turn out to be sound.
func (l *Leader) absolve() {
	r := l.replica
	r.manager.awaitTurn("absolve", r.key)
	if err := r.log.ClearCorruptionIfIntact(l.Current); err == nil && !r.damaged() {
		r.damageReported.Store(false)
		r.logger().Warn("the only replica's batches are sound, so it no longer counts as damaged")
	}
}

func (f *feed) vouchesFor(offset int64) bool {
	from := f.vouched.Load()
	return from != nil && *from <= offset
}

// repair follows the leader's word for the offsets from vouched on.
func (f *follower) repair(vouched int64) error {
	r := f.replica
	offset, damaged := r.log.FirstCorruptOffset()
	if !damaged || offset < vouched {
		return nil // the next position asks again
	}
	r.logger().Warn("repairing a damaged log from its leader", zap.Int64("from", offset), zap.Int32("leader", r.partition.Leader))
	var err error
	if offset > r.log.LogStartOffset() {
		err = r.log.TruncateTo(offset)
	} else {
		err = r.log.TruncateFullyAndStartAt(0, nil) // earlier segments may be lost too, so the leader says where the log starts
	}
	r.damageReported.Store(err != nil)
	return err
}
