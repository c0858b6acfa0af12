package link

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication"
)

const (
	// fetchWait is how long the source may hold a fetch that has nothing to return.
	fetchWait = 500 * time.Millisecond
	// A link's fetchers on one broker share fetchMemory, and each takes from minFetchBytes to maxFetchBytes of it.
	fetchMemory   = 64 << 20
	minFetchBytes = 16 << 10
	maxFetchBytes = 4 << 20
	// maxBytesAhead is how much a partition appends before it waits for its replicas, and replicasWait how long it
	// may then hold up the fetcher's other partitions.
	maxBytesAhead = 8 << 20
	replicasWait  = time.Second
)

// fetcher copies the partitions that one of the source's brokers leads, with one fetch outstanding. Its goroutine
// ends when it has none.
type fetcher struct {
	runner  *runner
	broker  int32
	session fetchSession
	burst   replication.AppendBurst

	// The rest is guarded by runner.mu.

	added       []*partition
	hasUnwanted bool
	// answeredAt is the knownAt of the last response.
	answeredAt time.Time
}

// assign gives a partition to the fetcher of its leader at the source. The caller holds mu.
func (r *runner) assign(p *partition, broker, leaderEpoch int32) {
	f := r.fetchers[broker]
	if f == nil {
		f = &fetcher{runner: r, broker: broker, session: newFetchSession()}
		r.fetchers[broker] = f
		r.routines.Go(f.run)
	}
	p.fetcher, p.sourceEpoch, f.added = f, leaderEpoch, append(f.added, p)
}

// fetchBytes is the size of one fetch, which a throttle keeps to a quarter of a second's worth.
func (r *runner) fetchBytes(fetchers int) int32 {
	size := int64(fetchMemory / fetchers)
	if r.link.Throttle > 0 {
		size = min(size, r.link.Throttle/4)
	}
	return int32(min(max(size, minFetchBytes), maxFetchBytes))
}

func (f *fetcher) run() {
	r := f.runner
	for r.ctx.Err() == nil {
		added, size, ended := f.takeChanges()
		if ended {
			return
		}
		for _, p := range added {
			f.session.add(p)
			f.releaseOn(p, p.begin())
		}
		if len(f.session.members) == 0 {
			continue
		}
		request := f.session.request(size)
		request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(fetchWait.Milliseconds()), 1, size
		askedAt := time.Now()
		response, err := r.fetching.fetch(r.ctx, f.broker, request, f.session.withoutID == 0)
		switch {
		case err != nil:
			f.releaseAll(err)
		case response.ErrorCode != 0 && request.SessionEpoch > 0: // The source has lost or refuses the session.
			f.session.restart()
		case response.ErrorCode != 0:
			f.session.id = 0
			f.releaseAll(sourceError(response.ErrorCode))
		default:
			f.session.answered(response)
			f.pace(f.apply(response, askedAt))
		}
	}
}

// takeChanges lets go of the partitions that are no longer to be fetched, and returns the new ones and the size of the
// next fetch. It ends the fetcher if no partition is left.
func (f *fetcher) takeChanges() (added []*partition, size int32, ended bool) {
	r := f.runner
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.hasUnwanted || len(f.added) > 0 { // A new partition may take the place of an earlier epoch's.
		for _, p := range f.session.members {
			if !p.wantsFetching() {
				f.session.remove(p)
				r.unassign(p, nil)
			}
		}
	}
	for _, p := range f.added {
		if p.wantsFetching() {
			added = append(added, p)
		} else {
			r.unassign(p, nil)
		}
	}
	f.added, f.hasUnwanted = nil, false
	if len(added)+len(f.session.members) == 0 {
		delete(r.fetchers, f.broker)
		return nil, 0, true
	}
	return added, r.fetchBytes(len(r.fetchers)), false
}

// releaseOn gives a partition back to the locator, unless err is nil or a response that named it twice has done so.
func (f *fetcher) releaseOn(p *partition, err error) {
	if err == nil || f.session.members[p.topicPartition] != p {
		return
	}
	r := f.runner
	f.session.remove(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unassign(p, err)
	switch reason, mustHalt := errors.AsType[divergence](err); {
	case !mustHalt && !errors.Is(err, errAllDeleted) && !errors.Is(err, errMayBeStale):
	case !p.wantsFetching(): // The log may have changed under its next leader or in a failover, which says nothing about the source.
	case mustHalt:
		r.halt(p, reason)
	case errors.Is(err, errMayBeStale):
		r.log.Warn("a mirror partition may have missed tombstones", zap.Stringer("partition", p.topicPartition))
		r.reportSoon(p, decide.MirrorReport{Event: decide.MirrorMayBeStale, At: p.staleAt})
	default:
		r.log.Warn("copying a partition again from its start", zap.Stringer("partition", p.topicPartition), zap.Error(err))
		r.reportSoon(p, decide.MirrorReport{Event: decide.MirrorOutdated})
	}
}

func (f *fetcher) releaseAll(err error) {
	for _, p := range slices.Collect(maps.Values(f.session.members)) {
		f.releaseOn(p, err)
	}
}

// apply appends what a response has, and returns its size.
func (f *fetcher) apply(response *kmsg.FetchResponse, askedAt time.Time) (bytes int) {
	if droppedByQuota(response) {
		return 0 // A quota has emptied it, so it does not show that the partitions are quiet.
	}
	var doubtful, ahead []*partition
	f.noteSilence()
	for i := range response.Topics {
		topic := &response.Topics[i]
		for j := range topic.Partitions {
			answer := &topic.Partitions[j]
			p := f.session.member(topic, answer.Partition)
			if p == nil || f.runner.ctx.Err() != nil {
				continue
			}
			bytes += len(answer.RecordBatches)
			f.session.moved[p] = struct{}{}
			switch err := f.take(p, answer); {
			case errors.Is(err, kerr.OffsetOutOfRange):
				doubtful = append(doubtful, p)
			case err == nil && p.bytesAhead >= maxBytesAhead:
				ahead = append(ahead, p)
			default:
				f.releaseOn(p, err)
			}
		}
	}
	f.burst.Flush()
	f.runner.mu.Lock()
	f.answeredAt = knownAt(askedAt, time.Now())
	f.runner.mu.Unlock()
	f.checkBounds(doubtful)
	f.awaitReplicas(ahead)
	return bytes
}

// knownAt returns the time for which a response stands. If this broker has stood still since it asked, the response is
// that old, and the next one must find the silence.
func knownAt(askedAt, appliedAt time.Time) time.Time {
	if appliedAt.Sub(askedAt) > minTombstoneLifetime {
		return askedAt
	}
	return appliedAt
}

// noteSilence marks the partitions that may have missed a tombstone because this broker has stood still.
func (f *fetcher) noteSilence() {
	if silence := time.Since(f.answeredAt); !f.answeredAt.IsZero() && silence > minTombstoneLifetime {
		for _, p := range f.session.members {
			p.interrupted = p.interrupted || silence > tombstoneLifetime(p.leader)
		}
	}
}

// checkBounds asks where the source's logs begin and end, for the partitions whose fetch offsets may lie outside them.
func (f *fetcher) checkBounds(partitions []*partition) {
	if len(partitions) == 0 {
		return
	}
	r, names := f.runner, make([]topicPartition, len(partitions))
	for i, p := range partitions {
		names[i] = p.topicPartition
	}
	starts, ends := r.fetching.offsets(r.ctx, names, logStart), r.fetching.offsets(r.ctx, names, logEnd)
	for _, p := range partitions {
		f.releaseOn(p, p.moveWithin(starts[p.topicPartition], ends[p.topicPartition]))
	}
}

// awaitReplicas keeps the partitions from running so far ahead of their followers that those would leave the ISR. It
// waits for the appends before the last maxBytesAhead, so that replication and fetching overlap.
func (f *fetcher) awaitReplicas(partitions []*partition) {
	if len(partitions) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(f.runner.ctx, replicasWait)
	defer cancel()
	for _, p := range partitions {
		if p.leader.Await(ctx, p.awaitedEnd, replication.AckAll) != nil {
			f.releaseOn(p, errReplicasLag)
		} else {
			p.awaitedEnd, p.bytesAhead = p.leader.LogEndOffset(), 0
		}
	}
}

// pace waits until the link's throttle has paid for a response. One batch may be larger than the throttle's burst.
func (f *fetcher) pace(bytes int) {
	throttle, pause := f.runner.throttle, time.Duration(0)
	for now := time.Now(); throttle != nil && bytes > 0; bytes -= throttle.Burst() {
		pause = throttle.ReserveN(now, min(bytes, throttle.Burst())).DelayFrom(now)
	}
	if pause > 0 {
		notify.Sleep(f.runner.ctx, pause, nil)
	}
}
