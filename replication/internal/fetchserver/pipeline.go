package fetchserver

import "github.com/ikada-io/ikada/replication/internal/stream"

// If a response had to wait for the fetch that follows the one before, a write would wait up to two round trips
// for a distant follower. So the leader sends such a follower further responses meanwhile, each of which continues
// a partition where the last has ended. The follower checks that for itself, so a wrong guess costs only time.

// maxFetchesAhead times Hello.PartitionMaxBytes is how much of a partition is sent without hearing of it. A follower
// whose disk is slow stops naming the partition.
const maxFetchesAhead = 4

// pipeline is guarded by Session.mu.
type pipeline struct {
	// window is the sum of the session's credit and the responses that are under way.
	window int
	// responses counts those that have been built.
	responses uint64
	// awaitsSplit means that a batch will be sent in pieces, once no response is under way.
	awaitsSplit bool
	// readingFetch means that a fetch has been counted, but not all of its partitions have been read. A piece that
	// was sent meanwhile could be of a read that the fetch then ends, and the follower would keep it.
	readingFetch bool
}

// resizeWindow follows each fetch, and returns the credit that it gives. The caller holds s.mu.
func (s *Session) resizeWindow() (credit int32) {
	p, before := &s.pipeline, s.pipeline.window
	if s.version != stream.V1 {
		p.window = max(s.pace.window(), before-1)
	}
	p.awaitsSplit = p.awaitsSplit && len(s.pace.underWay) > 0
	s.updateCongestion()
	return int32(1 + p.window - before)
}

// updateCongestion keeps the responses that are under way to what the link carries in one round. The caller holds s.mu.
func (s *Session) updateCongestion() {
	owes := !s.closed && (s.pace.needsEmptyResponse || len(s.splitReads) > 0)
	s.owesResponse.Store(owes)
	s.congested.Store(s.pipeline.readingFetch || len(s.pace.underWay) > 0 && (s.pace.bytesUnderWay >= s.pace.roundBytes || owes || s.pipeline.awaitsSplit))
}

// nextOffset is where the partition's next response starts.
func (f *Follower) nextOffset() int64 { return max(f.request.FetchOffset, f.sentEnd) }

// continueAfter lets the partition have another response before the follower has named it, if it is in sync.
func (f *Follower) continueAfter(read *partitionRead) {
	s := f.session
	if s.pipeline.window == 1 || read.header.Kind != stream.Records || !f.inSync || f.request.Flags&stream.EpochRecorded == 0 {
		f.sentEnd = 0
		return
	}
	f.sentEnd, f.sentBytes = max(f.nextOffset(), read.records.Next()), f.sentBytes+int32(read.records.Len())
	f.answered = f.sentBytes/maxFetchesAhead >= s.hello.PartitionMaxBytes
	if !f.answered && read.records.Len() > 0 && f.sentEnd < f.leader.Log().LogEndOffset() {
		f.MarkReady()
	}
}

// continueAt takes a request that the follower may have sent before it got the partition's last response. It reports
// whether that must go unanswered, because the follower will ask again once it has that response.
func (f *Follower) continueAt(request stream.FetchPartition) (mustWait bool) {
	s := f.session
	received := s.pipeline.responses - uint64(len(s.pace.underWay))
	if f.sentBytes = 0; f.lastResponse <= received || request.Flags&stream.Continues == 0 {
		f.sentEnd = 0
	}
	return f.lastResponse > received && f.sentEnd == 0
}
