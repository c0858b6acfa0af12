package fetchserver

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// The responses Verified and Reset have a follower drop records in order to fetch them again. Its log may
// hold the only sound copy of some, so the leader sends neither until it has checked its own.

// verifyRetryDelay is the pause before the log is verified again after a failure.
const verifyRetryDelay = time.Second

// verification is one such check. It counts for one response.
type verification struct{ passed, cancelled atomic.Bool }

// mayDrop reports whether the follower may drop what its request is about. If that is not known yet, it
// starts a verification, and the Follower is marked ready once that has passed.
func (f *Follower) mayDrop() bool {
	if f.verification != nil {
		return f.verification.passed.Load()
	}
	offsets, log := storage.OffsetRange{From: f.request.FetchOffset, To: math.MaxInt64}, f.leader.Log()
	if f.request.Flags&stream.NeedsRepair == 0 {
		offsets = storage.OffsetRange{From: f.request.LogStartOffset, To: f.request.FetchOffset}
		if _, corrupt := log.FirstCorruptOffset(); offsets.From >= offsets.To || !corrupt && offsets.To <= log.LogStartOffset() {
			return true
		}
	}
	v := new(verification)
	f.verification = v
	f.session.server.options.Routines.Go(func() { f.verify(v, offsets) })
	return false
}

func (f *Follower) endVerification() {
	if f.verification != nil {
		f.verification.cancelled.Store(true)
		f.verification = nil
	}
}

// verify may read the whole log, so it has a goroutine of its own.
func (f *Follower) verify(v *verification, offsets storage.OffsetRange) {
	server, log := f.session.server, f.leader.Log()
	id := log.ID()
	wanted := func() bool { return !v.cancelled.Load() && f.leader.IsAttached(f) }
	layout, err := log.LayoutVersion(), log.VerifyHolds(offsets, wanted)
	// An I/O error says nothing about what the log holds.
	for errors.Is(err, kerr.KafkaStorageError) && wanted() {
		notify.Sleep(server.ctx, verifyRetryDelay, nil)
		err = log.VerifyHolds(offsets, wanted)
	}
	if err != nil {
		server.options.Logger.Error("a follower's log stays as it is, because this one cannot replace all of it",
			zap.String("topic", id.Topic), zap.Int32("partition", id.Partition),
			zap.Int32("follower", f.Member().Broker), zap.Int64("from", offsets.From), zap.Error(err))
	}
	// A repair or retention may remove this log's corruption within the same epoch.
	for err != nil && wanted() && notify.Sleep(server.ctx, verifyRetryDelay, nil) {
		if current := log.LayoutVersion(); current != layout || !errors.Is(err, kerr.CorruptMessage) {
			layout, err = current, log.VerifyHolds(offsets, wanted)
		}
	}
	if err == nil && wanted() {
		v.passed.Store(true)
		f.MarkReady()
		f.session.Wake()
	}
}
