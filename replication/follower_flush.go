package replication

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/ikada-io/ikada/replication/internal/stream"
)

// A follower fetches on while its log is flushed, and tells the leader separately how much of the
// log is durable. If its disk is slower than the network, it stops fetching a partition once one
// flush has been outstanding for maxBytesAhead of further records, or for maxTimeAhead. The second
// limit bounds the sum over many partitions.
const (
	maxBytesAhead = 8 << 20
	maxTimeAhead  = 250 * time.Millisecond
)

// followerFlushes is what a follower knows of its log's flushes. It is guarded by partition.mu. A
// truncation replaces it, so nothing that was flushed before one can count after it.
type followerFlushes struct {
	// durable is how much of the log counts, and reported how much of that the leader has been told.
	durable, reported int64
	// requestedEnd is the log end offset at the last request for a flush.
	requestedEnd int64
	// epochFlushed is made when a flush is requested of a log that has the start of the epoch, and is
	// set by that flush.
	epochFlushed *atomic.Bool

	// The log ended at awaitedEnd at the time awaitedSince, and has grown by bytesAhead since.
	awaitedEnd   int64
	awaitedSince time.Time
	bytesAhead   int
}

func newFollowerFlushes() followerFlushes {
	return followerFlushes{durable: stream.NoOffset, reported: stream.NoOffset}
}

// mustFlush reports whether the log's end counts only once it has been flushed. The caller holds
// partition.mu.
func (f *follower) mustFlush() bool {
	p := f.partition
	if f.leaderFlushes || p.mustFlushBeforeAck() {
		return true
	}
	// When a new replica joins the ISR, the reassignment may delete an old one, whose records were on
	// a disk. So the new one flushes first, once it is close enough to join.
	self, reassignment := p.manager.self.Broker, p.state.Reassignment
	joining := reassignment != nil && slices.Contains(reassignment.Adding, self) && !slices.Contains(p.state.ISR, self)
	return !f.reads.behind.Load() && (joining || p.log.GapUnflushed())
}

// updateDurableOffset brings flushes.durable up to date. It reports whether the log is one that must
// be flushed, and if so sees to it that a flush will cover all of it. The caller holds partition.mu.
func (f *follower) updateDurableOffset() (mustFlush bool) {
	p, s := f.partition, &f.flushes
	end, epochRecorded := p.log.LogEndOffset(), p.log.LatestEpoch() == f.epoch
	if !f.mustFlush() {
		if epochRecorded {
			s.durable = end
		}
		return false
	}
	switch {
	case epochRecorded && s.epochFlushed == nil:
		epochFlushed := new(atomic.Bool)
		s.epochFlushed, s.requestedEnd = epochFlushed, end
		p.log.RequestFlush(func(err error) {
			epochFlushed.Store(err == nil)
			f.onFlushed(err)
		})
	case end > s.requestedEnd:
		s.requestedEnd = end
		p.log.RequestFlush(f.onFlushed)
	}
	if epochRecorded && s.epochFlushed.Load() {
		s.durable = max(s.durable, p.log.FlushedOffset())
	}
	return true
}

// isTooFarAhead reports whether fetching must wait for a flush. The caller holds partition.mu.
func (f *follower) isTooFarAhead() bool {
	log, s, now := f.partition.log, &f.flushes, time.Now()
	if log.FlushedOffset() >= s.awaitedEnd {
		s.awaitedEnd, s.awaitedSince, s.bytesAhead = log.LogEndOffset(), now, 0
	}
	return s.bytesAhead >= maxBytesAhead || s.bytesAhead > 0 && now.Sub(s.awaitedSince) >= maxTimeAhead
}

// addDurableOffset completes a fetch, and reports whether it may be sent before the next flush has
// finished. The caller holds partition.mu.
func (f *follower) addDurableOffset(request *stream.FetchPartition, version stream.Version) bool {
	s, mustFlush := &f.flushes, f.updateDurableOffset()
	overstates := version == stream.V1 && request.Flags&stream.EpochRecorded != 0 && s.durable < request.FetchOffset
	if f.awaitsFlush = overstates || mustFlush && f.isTooFarAhead(); f.awaitsFlush {
		return false
	}
	request.DurableOffset, s.reported = s.durable, s.durable
	return true
}

func (f *follower) NextAcknowledgement() (stream.Acknowledgement, bool) {
	p, s := f.partition, &f.flushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if !f.isCurrent() || f.truncating {
		return stream.Acknowledgement{}, false
	}
	if f.awaitsFlush {
		f.awaitsFlush = false
		f.fetching.Refetch()
	}
	if p.isCorrupt() {
		return stream.Acknowledgement{}, false
	}
	f.updateDurableOffset()
	unreported := s.durable > s.reported
	s.reported = s.durable
	return stream.Acknowledgement{Key: p.key, LeaderEpoch: f.epoch, DurableOffset: s.durable}, unreported
}
