package replication

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// feed is the leader's side of one partition in one follower's session.
type feed struct {
	session *session
	cursor  Cursor
	// logStart is the follower's, guarded by replica.mu.
	logStart int64
	// vouched is the offset from which an audit has found the leader's log sound.
	vouched atomic.Pointer[int64]

	// Guarded by session.mu.
	position stream.Position
	// answered says that position is spent, until the follower sends the next.
	answered bool
	// diverged says that the follower must truncate to the leader's matchEpoch and matchEnd.
	diverged   bool
	matchEpoch int32
	matchEnd   int64
	// unverifiable says that the follower's records are older than the leader's history.
	unverifiable bool
	inSync       bool
	// held says that session.held lists it.
	held bool
	// toldCommitted is the last high watermark sent, and owed says that session.owed lists it.
	toldCommitted int64
	owed          bool
}

func (l *Leader) feedOf(broker int32) *feed {
	for _, f := range l.feeds {
		if f.session.hello.Follower.Broker == broker {
			return f
		}
	}
	return nil
}

// attach starts a feed in place of the follower's earlier one. It returns nil if the follower
// is not a replica as far as this leader knows.
func (l *Leader) attach(s *session) *feed {
	l.replica.mu.Lock()
	defer l.replica.mu.Unlock()
	follower := s.hello.Follower
	if !slices.Contains(l.tracker.Partition().Replicas, follower.Broker) {
		return nil
	}
	if earlier := l.feedOf(follower.Broker); earlier != nil {
		if earlier.session.hello.Follower.BrokerEpoch > follower.BrokerEpoch {
			return nil
		}
		l.drop(earlier)
	}
	f := &feed{session: s, toldCommitted: -1}
	f.cursor = Cursor{Owner: f, watch: s.watch, leader: l}
	l.feeds = append(l.feeds, f)
	return f
}

func (f *feed) detach() {
	f.answered = true
	l := f.cursor.leader
	l.replica.mu.Lock()
	defer l.replica.mu.Unlock()
	l.drop(f)
}

func (l *Leader) drop(f *feed) {
	if i := slices.Index(l.feeds, f); i >= 0 {
		l.feeds = slices.Delete(l.feeds, i, i+1)
		l.tracker.Forget(f.session.hello.Follower.Broker, time.Now())
		l.keepTombstonesForLaggards()
	}
}

// keepTombstonesForLaggards lets a follower finish catching up, however long that takes: each
// tombstone cleaned away ahead of it would make it start again.
func (l *Leader) keepTombstonesForLaggards() {
	if l.Current() {
		l.replica.log.KeepTombstones(slices.ContainsFunc(l.feeds, func(f *feed) bool { return !l.tracker.Counts(f.session.hello.Follower.Broker) }))
	}
}

// report takes the follower's position. If its log matches the leader's, that is its
// acknowledgement.
func (f *feed) report(position stream.Position, now time.Time) {
	l, follower := f.cursor.leader, f.session.hello.Follower
	r := l.replica
	if position.Flags&stream.Corrupt != 0 {
		r.log.VerifyAt(position.End)
	}
	f.position, f.answered = position, false
	r.mu.Lock()
	defer r.mu.Unlock()
	if !l.Current() || !slices.Contains(l.feeds, f) {
		f.answered = true
		return
	}
	if position.Flags&stream.Damaged != 0 {
		r.manager.routines.Go(func() { f.audit(position.End) })
		return
	}
	f.matchEpoch, f.matchEnd = position.LastEpoch, r.log.LogEndOffset()
	if position.LastEpoch >= 0 && position.LastEpoch != l.epoch {
		f.matchEpoch, f.matchEnd = r.log.EndOffsetForEpoch(position.LastEpoch)
	}
	f.diverged = f.matchEpoch != position.LastEpoch || f.matchEnd < position.End
	f.unverifiable = position.Flags&stream.EpochRecorded == 0 && position.End > position.Start &&
		position.LastEpoch < r.log.EpochAt(r.log.LogStartOffset()) && !isCandidate(r.partition, follower.Broker)
	if !f.diverged && position.Flags&stream.EpochRecorded != 0 {
		l.tracker.Acknowledged(follower, position.End, now)
		l.publish()
		if !l.tracker.Counts(follower.Broker) {
			l.review(now)
		}
	}
	if position.Start != f.logStart {
		f.logStart = position.Start
		l.wakeWaiters()
	}
	f.inSync = l.tracker.Counts(follower.Broker)
	l.keepTombstonesForLaggards()
	if position.End < r.log.LogEndOffset() || f.needsWord() {
		f.cursor.queue()
	}
}

// needsWord reports whether the follower must hear from the leader even without records.
func (f *feed) needsWord() bool {
	l, p := f.cursor.leader, &f.position
	return f.diverged || f.unverifiable || p.Start < f.start() || p.Flags&stream.EpochRecorded == 0 && p.End >= l.epochStart
}

// start is where the follower's log should start. A log that is damaged from its start may have
// lost its first segments, and then the follower's copy of them is needed.
func (f *feed) start() int64 {
	log, p := f.cursor.leader.replica.log, &f.position
	start := log.LogStartOffset()
	if at, damaged := log.FirstCorruptOffset(); damaged && at <= start && p.End >= start {
		return min(start, p.Start)
	}
	return start
}

// answer adds the partition's entry to reply if there is something to say, or if always.
func (f *feed) answer(reply *zerocopy.Message, maxBytes int, always bool) error {
	l, p := f.cursor.leader, &f.position
	log := l.replica.log
	entry := stream.Entry{Key: p.Key, LeaderEpoch: l.epoch, EpochStart: l.epochStart}
	if p.Flags&stream.Damaged != 0 {
		if f.answered = f.vouchesFor(p.End); f.answered {
			entry.Kind, entry.MatchEnd = stream.Vouched, p.End
			reply.Bytes = entry.Append(reply.Bytes)
		}
		return nil
	}
	var records storage.Slice
	var producers []byte
	var err error
	if !f.diverged {
		records, err = l.Read(p.End, log.LogEndOffset(), maxBytes, true)
	}
	// Read after the records, so that it covers any tombstone that they lack.
	entry.Cleaned, entry.Start, entry.HighWatermark = log.CleanedOffset(), f.start(), l.HighWatermark()
	// Even an empty log may know of an open transaction whose marker is gone.
	skipsTombstone := entry.Cleaned >= p.End && entry.Cleaned > p.Cleaned
	switch {
	case f.diverged:
		entry.Kind, entry.MatchEpoch, entry.MatchEnd = stream.Diverged, f.matchEpoch, f.matchEnd
	case p.End < entry.Start || skipsTombstone || f.unverifiable:
		records.Release()
		entry.Kind, entry.Start = stream.Reset, log.LogStartOffset()
		records, producers = storage.Slice{}, log.ProducerSnapshot(entry.Start)
	case errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.CorruptMessage):
		return nil // the metadata is about to give the follower another leader
	case err != nil:
		return err
	case records.Len() == 0 && !always && !f.needsWord():
		return nil
	}
	if !l.Current() {
		records.Release()
		return nil
	}
	f.answered, f.toldCommitted = true, entry.HighWatermark
	entry.PayloadSize = int32(records.Len() + len(producers))
	reply.Bytes = append(entry.Append(reply.Bytes), producers...)
	return reply.AppendRecords(records)
}
