package fetchserver

import (
	"time"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/ready"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// Follower is one partition in a Session, for one leader epoch.
type Follower struct {
	ready.Mark
	session *Session
	leader  Leader

	// The rest is guarded by session.mu.

	request stream.FetchPartition
	// answered means that request has had its response, or will get none. Nothing more is sent until
	// the follower names the partition again.
	answered bool
	// lastResponse is the number of the last response that had the partition. sentEnd, unless it is 0, is where
	// the records end that are under way, and sentBytes is how much has been sent since request.
	lastResponse uint64
	sentEnd      int64
	sentBytes    int32
	// diverged means that the follower's log differs from the leader's, in which divergingEpoch ends
	// at divergingEnd.
	diverged       bool
	divergingEpoch int32
	divergingEnd   int64
	// undecided means that diverged is only assumed, because the leader has lost the part of its epoch
	// history that would tell. The follower gets no response until the leader's log is repaired.
	undecided bool
	// unverifiable means that the follower's records are older than the leader's epoch history, so
	// nobody can tell whether they diverge.
	unverifiable bool
	// verification is the check that must pass before the follower drops any of its log, or nil.
	verification *verification
	// inSync is whether the follower was in the maximal ISR at its last fetch.
	inSync bool

	sentHighWatermark, sentLogStartOffset int64
	// These say whether the session's pendingHighWatermark and throttled lists have the Follower.
	highWatermarkPending, throttled bool
}

// Member is the follower's broker ID and broker epoch.
func (f *Follower) Member() metadata.ISRMember { return f.session.hello.Follower }

// Session is the session that f belongs to.
func (f *Follower) Session() *Session { return f.session }

// MarkReady says that there may be something to send. The caller goes on to call Wake or TryRespond
// on the Session. It may be called under any lock.
func (f *Follower) MarkReady() { f.session.ready.Add(f) }

func (f *Follower) detach() {
	f.answered = true
	f.leader.Detach(f)
}

// update takes the partition's part of a fetch. It looks for divergence as in KIP-595, and
// otherwise passes the durable offset to the leader as an acknowledgement.
func (f *Follower) update(request stream.FetchPartition, now time.Time) {
	log := f.leader.Log()
	if request.FetchOffset != f.request.FetchOffset || (request.Flags^f.request.Flags)&stream.NeedsRepair != 0 {
		f.endVerification()
	}
	if request.Flags&^f.request.Flags&stream.HasReaders != 0 {
		f.sentHighWatermark = -1 // The follower may have had to discard the response that carried it.
	}
	f.request, f.undecided = request, false
	mustWait := f.continueAt(request)
	if request.Flags&stream.BadChecksum != 0 {
		log.VerifyAt(request.FetchOffset)
	}
	if request.Flags&stream.NeedsRepair != 0 {
		if f.answered = mustWait || !f.leader.IsAttached(f); !f.answered && f.mayDrop() {
			f.MarkReady()
		}
		return
	}
	f.divergingEpoch, f.divergingEnd = request.LastFetchedEpoch, log.LogEndOffset()
	if request.LastFetchedEpoch >= 0 && request.LastFetchedEpoch != f.leader.Epoch() {
		f.undecided = !log.CanCompareEpoch(request.LastFetchedEpoch, request.FetchOffset)
		f.divergingEpoch, f.divergingEnd = log.EndOffsetForEpoch(request.LastFetchedEpoch)
	}
	f.diverged = f.undecided || f.divergingEpoch != request.LastFetchedEpoch || f.divergingEnd < request.FetchOffset
	status, attached := f.leader.RecordFetch(f, f.progress(), now)
	if f.answered = mustWait || !attached; f.answered {
		return
	}
	f.inSync = status.InMaximalISR
	f.unverifiable = request.Flags&stream.EpochRecorded == 0 && !status.Electable && request.FetchOffset > request.LogStartOffset &&
		request.LastFetchedEpoch < log.EpochAt(log.LogStartOffset())
	if f.nextOffset() < log.LogEndOffset() || f.needsResponse() {
		f.MarkReady()
	}
}

// decide repeats update for an undecided follower, if that can now have another result. It reports
// whether the request can be answered.
func (f *Follower) decide() bool {
	if f.undecided && f.leader.Log().CanCompareEpoch(f.request.LastFetchedEpoch, f.request.FetchOffset) {
		f.update(f.request, time.Now())
	}
	return !f.undecided && !f.answered
}

// acknowledge raises the durable offset of the last request.
func (f *Follower) acknowledge(durableOffset int64, now time.Time) {
	if durableOffset <= f.request.DurableOffset || f.request.Flags&stream.NeedsRepair != 0 {
		return
	}
	f.request.DurableOffset = durableOffset
	if status, attached := f.leader.RecordFetch(f, f.progress(), now); attached {
		f.inSync = status.InMaximalISR
	}
}

// progress lets only that part of the follower's log count which has been compared with the leader's.
func (f *Follower) progress() Progress {
	request := &f.request
	progress := Progress{
		LogStartOffset: request.LogStartOffset, FetchOffset: request.FetchOffset, DurableOffset: stream.NoOffset,
		HasReaders: request.Flags&stream.HasReaders != 0,
	}
	if request.Flags&stream.EpochRecorded != 0 && !f.diverged {
		progress.DurableOffset = min(request.DurableOffset, request.FetchOffset)
	}
	return progress
}

// needsResponse reports whether the follower must get a response even if it has no records.
func (f *Follower) needsResponse() bool {
	request := &f.request
	// A follower moves its log start in the background, so it is told of each new one only once.
	newLogStart := max(request.LogStartOffset, f.sentLogStartOffset) < f.logStartOffset()
	canRecordEpoch := request.Flags&stream.EpochRecorded == 0 && request.FetchOffset >= f.leader.EpochStartOffset()
	hasMoreForReaders := request.Flags&stream.HasReaders != 0 && f.sentHighWatermark < min(f.leader.HighWatermark(), f.nextOffset())
	return f.diverged || f.unverifiable || newLogStart || canRecordEpoch || hasMoreForReaders
}

// logStartOffset is where the follower's log should start. That is the leader's log start, unless
// the leader's log is corrupt from there: it may have lost its first segments, and will then need the
// follower's copy of them.
func (f *Follower) logStartOffset() int64 {
	log := f.leader.Log()
	start := log.LogStartOffset()
	if at, corrupt := log.FirstCorruptOffset(); corrupt && at <= start && f.request.FetchOffset >= start {
		return min(start, f.request.LogStartOffset)
	}
	return start
}
