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

// followerState is the leader's side of one partition in one follower's session.
type followerState struct {
	session *replicaFetchSession
	cursor  Cursor[*followerState]
	// logStart is the follower's, guarded by replica.mu.
	logStart int64
	// vouched is the offset from which an audit has found the leader's log sound.
	vouched atomic.Pointer[int64]

	// Guarded by session.mu.
	position stream.FetchPartition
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

func (l *Leader) followerOf(broker int32) *followerState {
	for _, f := range l.followers {
		if f.session.hello.Follower.Broker == broker {
			return f
		}
	}
	return nil
}

// attach starts a feed in place of the follower's earlier one. It returns nil if the follower
// is not a replica as far as this leader knows.
func (l *Leader) attach(s *replicaFetchSession) *followerState {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	follower := s.hello.Follower
	if !slices.Contains(l.tracker.Partition().Replicas, follower.Broker) {
		return nil
	}
	if earlier := l.followerOf(follower.Broker); earlier != nil {
		if earlier.session.hello.Follower.BrokerEpoch > follower.BrokerEpoch {
			return nil
		}
		l.drop(earlier)
	}
	f := &followerState{session: s, toldCommitted: -1}
	f.cursor = Cursor[*followerState]{Owner: f, watch: s.watch, leader: l}
	l.followers = append(l.followers, f)
	return f
}

func (f *followerState) detach() {
	f.answered = true
	l := f.cursor.leader
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	l.drop(f)
}

func (l *Leader) drop(f *followerState) {
	if i := slices.Index(l.followers, f); i >= 0 {
		l.followers = slices.Delete(l.followers, i, i+1)
		l.tracker.Forget(f.session.hello.Follower.Broker, time.Now())
		l.keepTombstonesForLaggards()
	}
}

// keepTombstonesForLaggards lets a follower finish catching up, however long that takes: each
// tombstone cleaned away ahead of it would make it start again.
func (l *Leader) keepTombstonesForLaggards() {
	if l.IsCurrent() {
		l.partition.log.KeepTombstones(slices.ContainsFunc(l.followers, func(f *followerState) bool { return !l.tracker.InMaximalISR(f.session.hello.Follower.Broker) }))
	}
}

// report takes the follower's position. If its log matches the leader's, that is its
// acknowledgement.
func (f *followerState) report(position stream.FetchPartition, now time.Time) {
	l, follower := f.cursor.leader, f.session.hello.Follower
	r := l.partition
	if position.Flags&stream.BadChecksum != 0 {
		r.log.VerifyAt(position.FetchOffset)
	}
	f.position, f.answered = position, false
	r.mu.Lock()
	defer r.mu.Unlock()
	if !l.IsCurrent() || !slices.Contains(l.followers, f) {
		f.answered = true
		return
	}
	if position.Flags&stream.NeedsRepair != 0 {
		r.manager.routines.Go(func() { f.verifyFrom(position.FetchOffset) })
		return
	}
	f.matchEpoch, f.matchEnd = position.LastFetchedEpoch, r.log.LogEndOffset()
	if position.LastFetchedEpoch >= 0 && position.LastFetchedEpoch != l.epoch {
		f.matchEpoch, f.matchEnd = r.log.EndOffsetForEpoch(position.LastFetchedEpoch)
	}
	f.diverged = f.matchEpoch != position.LastFetchedEpoch || f.matchEnd < position.FetchOffset
	f.unverifiable = position.Flags&stream.EpochRecorded == 0 && position.FetchOffset > position.LogStartOffset &&
		position.LastFetchedEpoch < r.log.EpochAt(r.log.LogStartOffset()) && !isElectable(r.state, follower.Broker)
	if !f.diverged && position.Flags&stream.EpochRecorded != 0 {
		l.tracker.Acknowledged(follower, position.FetchOffset, now)
		l.publish()
		if !l.tracker.InMaximalISR(follower.Broker) {
			l.maybeAlterISR(now)
		}
	}
	if position.LogStartOffset != f.logStart {
		f.logStart = position.LogStartOffset
		l.wakeWaiters()
	}
	f.inSync = l.tracker.InMaximalISR(follower.Broker)
	l.keepTombstonesForLaggards()
	if position.FetchOffset < r.log.LogEndOffset() || f.needsWord() {
		f.cursor.queue()
	}
}

// needsWord reports whether the follower must hear from the leader even without records.
func (f *followerState) needsWord() bool {
	l, p := f.cursor.leader, &f.position
	return f.diverged || f.unverifiable || p.LogStartOffset < f.start() || p.Flags&stream.EpochRecorded == 0 && p.FetchOffset >= l.epochStartOffset
}

// start is where the follower's log should start. A log that is damaged from its start may have
// lost its first segments, and then the follower's copy of them is needed.
func (f *followerState) start() int64 {
	log, p := f.cursor.leader.partition.log, &f.position
	start := log.LogStartOffset()
	if at, damaged := log.FirstCorruptOffset(); damaged && at <= start && p.FetchOffset >= start {
		return min(start, p.LogStartOffset)
	}
	return start
}

// answer adds the partition's entry to reply if there is something to say, or if always.
func (f *followerState) answer(reply *zerocopy.Message, maxBytes int, always bool) error {
	l, p := f.cursor.leader, &f.position
	log := l.partition.log
	entry := stream.PartitionResponse{Key: p.Key, LeaderEpoch: l.epoch, EpochStartOffset: l.epochStartOffset}
	if p.Flags&stream.NeedsRepair != 0 {
		if f.answered = f.vouchesFor(p.FetchOffset); f.answered {
			entry.Kind, entry.EndOffset = stream.Verified, p.FetchOffset
			reply.Bytes = entry.Append(reply.Bytes)
		}
		return nil
	}
	var records storage.Slice
	var producers []byte
	var err error
	if !f.diverged {
		records, err = l.Read(p.FetchOffset, log.LogEndOffset(), maxBytes, true)
	}
	// Read after the records, so that it covers any tombstone that they lack.
	entry.CleanedOffset, entry.LogStartOffset, entry.HighWatermark = log.CleanedOffset(), f.start(), l.HighWatermark()
	// Even an empty log may know of an open transaction whose marker is gone.
	skipsTombstone := entry.CleanedOffset >= p.FetchOffset && entry.CleanedOffset > p.CleanedOffset
	switch {
	case f.diverged:
		entry.Kind, entry.DivergingEpoch, entry.EndOffset = stream.Diverged, f.matchEpoch, f.matchEnd
	case p.FetchOffset < entry.LogStartOffset || skipsTombstone || f.unverifiable:
		records.Release()
		entry.Kind, entry.LogStartOffset = stream.Reset, log.LogStartOffset()
		records, producers = storage.Slice{}, log.ProducerSnapshot(entry.LogStartOffset)
	case errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.CorruptMessage):
		return nil // the metadata is about to give the follower another leader
	case err != nil:
		return err
	case records.Len() == 0 && !always && !f.needsWord():
		return nil
	}
	if !l.IsCurrent() {
		records.Release()
		return nil
	}
	f.answered, f.toldCommitted = true, entry.HighWatermark
	entry.PayloadSize = int32(records.Len() + len(producers))
	reply.Bytes = append(entry.Append(reply.Bytes), producers...)
	return zerocopy.AppendRecords(reply, records)
}
