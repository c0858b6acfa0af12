package replication

import (
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/replication/internal/fetcher"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// follower is a Partition's role for one leader epoch that another broker leads. It implements
// fetcher.Replica. The fetcher's goroutine appends records itself, and leaves whatever needs a sync
// to the log directory's workers, because all partitions from the same leader wait for it.
type follower struct {
	partition *Partition
	epoch     int32
	// onFlushed is given to storage with each request for a flush. It takes no partition's lock.
	onFlushed func(error)
	reads     followerReads

	// The rest is guarded by partition.mu.

	fetching *fetcher.Partition // set once, by the job that makes the role
	flushes  followerFlushes
	// awaitsFlush means that the partition is left out of fetches until a flush has finished.
	awaitsFlush bool
	// leaderFlushes means that the leader had flush.messages=1 at its last response.
	leaderFlushes bool
	// truncating means that a job has been submitted to shorten the log. Until it has run, the log is
	// the job's alone.
	truncating bool
	// truncationFailed has the next fetch wait a while, since it would only ask for the same again.
	truncationFailed bool
	// repairing means that a goroutine is repairing the log in place, and repairFailed that its last
	// attempt has left the log corrupt.
	repairing, repairFailed bool
	// mustCopyAfresh means that the whole log is to be dropped once the leader has verified its own.
	mustCopyAfresh bool
	// sawBadChecksum means that the last records failed their checksum, which the next fetch tells.
	sawBadChecksum bool
	// continues means that the last response was appended, and awaitsRetry that one has failed since the last fetch.
	continues, awaitsRetry bool
	// failing means that the last response could not be applied, and that this has been logged.
	failing bool
	// wantedLogStart is the log start offset that storage is being asked for, by logStartRequests
	// requests. It is 0 if there are none.
	wantedLogStart   int64
	logStartRequests int
}

// makeFollower starts to follow the leader in p.state. It is called by a job.
func (p *Partition) makeFollower() error {
	if err := p.continueAfterStore(false); err != nil {
		return err
	}
	// After a power cut, the controller takes an unsynced log without any epoch for the replacement of a lost
	// one. A new replica in the ISR is complete, so it records the first epoch without waiting for a fetch.
	isNew := p.log.LogEndOffset() == 0 && p.log.LatestEpoch() < 0
	if isNew && p.settings.Load().FlushMessages != 1 && slices.Contains(p.state.ISR, p.manager.self.Broker) {
		if err := p.log.AssignEpochStartOffset(0, 0); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	f := &follower{partition: p, epoch: p.state.LeaderEpoch, flushes: newFollowerFlushes()}
	f.reads.highWatermark.Store(unknownHighWatermark)
	f.onFlushed = func(err error) {
		if err == nil { // Storage reports a failure itself.
			f.fetching.Flushed()
		}
	}
	f.fetching = p.manager.fetchers.Add(p.key, p.state.Leader, p.workers.index, f)
	p.follower.Store(f)
	return nil
}

// stop ends the role. The caller holds partition.mu.
func (f *follower) stop() {
	f.partition.follower.Store(nil)
	f.fetching.Remove()
	f.partition.notifyWatchers()
}

func (f *follower) isCurrent() bool { return f.partition.follower.Load() == f }

func (f *follower) Log() *storage.Log { return f.partition.log }

func (f *follower) FetchRate() int64 { return f.partition.throttle.Load().FetchRate() }

func (f *follower) NextFetch(version stream.Version) (stream.FetchPartition, bool) {
	p, log := f.partition, f.partition.log
	p.mu.Lock()
	defer p.mu.Unlock()
	request := stream.FetchPartition{Key: p.key, LeaderEpoch: f.epoch, DurableOffset: stream.NoOffset}
	if f.awaitsRetry = false; f.truncating {
		return request, false
	}
	if !f.isCurrent() || f.truncationFailed {
		request.Flags, f.truncationFailed = stream.Forget, false
		return request, true
	}
	request.LogStartOffset, request.FetchOffset = log.LogStartOffset(), log.LogEndOffset()
	request.LastFetchedEpoch, request.CleanedOffset = log.LastBatchEpoch(), log.CleanedOffset()
	if log.LatestEpoch() == f.epoch {
		request.Flags |= stream.EpochRecorded
	}
	if offset, corrupt := log.FirstCorruptOffset(); corrupt {
		f.askForRepair(&request, offset)
		return request, true
	}
	if f.mustCopyAfresh {
		request.Flags, request.FetchOffset = stream.NeedsRepair, request.LogStartOffset
		return request, true
	}
	if !f.addDurableOffset(&request, version) {
		return request, false
	}
	if f.continues && version != stream.V1 {
		request.Flags |= stream.Continues
	}
	if f.reads.hasReaders.Load() {
		request.Flags |= stream.HasReaders
	}
	if f.sawBadChecksum {
		f.sawBadChecksum = false
		request.Flags |= stream.BadChecksum
	}
	return request, true
}

func (f *follower) HandleResponse(response *stream.PartitionResponse, payload []byte, version stream.Version) fetcher.Outcome {
	if response.Kind != stream.Records {
		return f.submitTruncation(*response, slices.Clone(payload))
	}
	f.partition.mu.Lock()
	defer f.partition.mu.Unlock()
	// The leader may have sent these records before it could know that the ones before were not appended.
	if f.continues = f.accepts(response) && (version == stream.V1 || response.EndOffset == f.partition.log.LogEndOffset()); !f.continues {
		if f.awaitsRetry && f.accepts(response) {
			return fetcher.RetryLater
		}
		return fetcher.FetchNext
	}
	outcome, err := f.appendRecords(response, payload)
	if f.noteResult(err); err != nil {
		f.continues, f.awaitsRetry = false, true
		return fetcher.RetryLater
	}
	return outcome
}

// accepts reports whether a response is for this role, and the role can take one. The caller holds
// partition.mu.
func (f *follower) accepts(response *stream.PartitionResponse) bool {
	return f.isCurrent() && response.LeaderEpoch == f.epoch && !f.truncating
}

// noteResult logs the first of a run of failures. The caller holds partition.mu.
func (f *follower) noteResult(err error) {
	if err != nil && !f.failing {
		f.partition.logger().Warn("cannot copy from the leader for now", zap.Error(err))
	}
	f.failing = err != nil
}

// appendRecords applies a response of the kind Records. The caller holds partition.mu.
func (f *follower) appendRecords(response *stream.PartitionResponse, batches []byte) (fetcher.Outcome, error) {
	p, log := f.partition, f.partition.log
	f.leaderFlushes = response.MustFlush
	progressed := len(batches) > 0
	if progressed {
		if err := f.followCleanedOffset(response.CleanedOffset); err != nil {
			return 0, err
		}
		if err := log.AppendReplicated(batches); err != nil {
			f.sawBadChecksum = errors.Is(err, storage.ErrCorrupt)
			f.noteLeaderHighWatermark(response.HighWatermark)
			f.followLogStart(response) // On a full disk, that is what makes room.
			return 0, err
		}
		f.flushes.bytesAhead += len(batches)
	}
	end := log.LogEndOffset()
	f.noteLeaderHighWatermark(response.HighWatermark)
	// Elections compare epoch histories, so the epoch is recorded even if it has no records yet.
	if end >= response.EpochStartOffset && log.LatestEpoch() < f.epoch {
		start := response.EpochStartOffset
		if log.LogStartOffset() < end && log.LastBatchEpoch() >= 0 {
			start = end // No sound leader names an earlier one, which would make the batches of older epochs look corrupt.
		}
		if err := log.AssignEpochStartOffset(f.epoch, start); err != nil {
			return 0, err
		}
		progressed = true
	}
	highWatermark := min(response.HighWatermark, end)
	if highWatermark > log.HighWatermark() {
		log.AdvanceHighWatermark(highWatermark)
		progressed = true
	}
	if highWatermark > f.reads.highWatermark.Load() {
		f.reads.highWatermark.Store(highWatermark)
		p.notifyWatchers()
	}
	if f.followLogStart(response) && !progressed {
		// A leader of an earlier release repeats its log start at once until the follower reports it.
		return fetcher.AwaitRefetch, nil
	}
	return fetcher.FetchNext, nil
}

var errMissesTombstone = errors.New("the leader has removed a tombstone that the log has not reached")

// followCleanedOffset comes before batches are appended. The copy may have begun under a leader that had compacted more
// than this one. The caller holds partition.mu.
func (f *follower) followCleanedOffset(cleaned int64) error {
	log := f.partition.log
	if cleaned >= log.LogEndOffset() && cleaned > log.CleanedOffset() {
		return errMissesTombstone // The leader has not heard of the lower offset yet. It answers the next fetch with a reset.
	}
	return log.LowerCleanedOffset(cleaned)
}

// followLogStart starts to raise the log start offset to the leader's. It reports whether that was under way
// already. The caller holds partition.mu.
func (f *follower) followLogStart(response *stream.PartitionResponse) (underWay bool) {
	p := f.partition
	start := min(response.LogStartOffset, p.log.HighWatermark())
	if start <= p.log.LogStartOffset() {
		return false
	}
	if start <= f.wantedLogStart {
		return true
	}
	f.wantedLogStart = start
	f.logStartRequests++
	f.requestLogStart()
	return false
}

// requestLogStart has storage raise the log start offset, which takes a checkpoint, while fetching
// goes on. The caller holds partition.mu.
func (f *follower) requestLogStart() {
	p := f.partition
	finish := func() {
		if f.logStartRequests--; f.logStartRequests == 0 {
			f.wantedLogStart = 0
		}
		p.notifyWatchers()
		f.fetching.Refetch() // The leader may be waiting to hear of the new log start.
	}
	// An error means that a truncation came first, or that storage has failed and reported it.
	done := func(error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		finish()
	}
	if p.log.DeleteBeforeAsync(f.wantedLogStart, done) != nil {
		finish()
	}
}
