package records

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// roundBytes bounds the fetches that run side by side. Each leader may add one batch, whatever its size.
	roundBytes = 8 << 20
	// A partition is first asked for its share of roundBytes, within the first two of these, and later for up to the third.
	minFetchBytes, firstFetchBytes, maxFetchBytes = 512, 64 << 10, 1 << 20
	// windowGrowth is how much longer each window may be than the one before.
	windowGrowth = 16
	// downloadWait is how long a page waits for an object store. It must be less than a page's time.
	downloadWait, downloadPause = 700 * time.Millisecond, 50 * time.Millisecond
	// maxThrottle is the longest that a fetch waits for its user's quota.
	maxThrottle = 3 * time.Second
	// readCommitted is the isolation level of every fetch.
	readCommitted = 1
)

// sizing is what a partition's fetches have taught about the next one.
type sizing struct {
	// scans counts the fetches that have been scanned.
	scans int
	// needBytes is more than was asked for in a fetch that its next batch did not fit in.
	needBytes int
	// A log can only be fetched forward, so reading backward takes the window of offsets before the place.
	window         int64
	bytesPerOffset float64
	// corruptAt is the lowest offset at which a fetch has met corruption, if there was one.
	corruptAt *int64
}

// fetch is one partition's part of a Fetch request, and its outcome.
type fetch struct {
	*partition
	offset   int64
	maxBytes int

	data    []byte
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	err     error
	// drained means that no record is left from offset on. Otherwise a fetch without data must be repeated.
	drained bool
}

// load fetches and scans the first partition of the queue, and with it those that are likely to be needed next.
func (r *reader) load(ctx context.Context, queue []*partition) error {
	fetches := r.planRound(queue)
	byLeader := map[int32][]*fetch{}
	for _, f := range fetches {
		byLeader[r.leaders[f.index]] = append(byLeader[r.leaders[f.index]], f)
	}
	var fetching sync.WaitGroup
	refusals := make(chan error, len(byLeader))
	for leader, own := range byLeader {
		fetching.Go(func() { refusals <- r.fetchFrom(ctx, leader, own) })
	}
	fetching.Wait()
	for range byLeader {
		r.overQuota = cmp.Or(r.overQuota, <-refusals)
	}
	// If a frozen leader or a quota has used up the page's time, what the round has fetched still gets scanned.
	if now := time.Now(); now.After(r.deadline) && !r.extended {
		r.deadline, r.extended = now.Add(r.budget/4), true
	}
	for i, f := range fetches {
		if r.outOfTime() || ctx.Err() != nil {
			break
		}
		r.take(f, r.allowanceOf(f.partition, i, len(fetches)))
	}
	if first := fetches[0]; first.failure == nil && errors.Is(first.err, admin.ErrNotDownloaded) {
		notify.Sleep(ctx, downloadPause, nil)
	}
	return cmp.Or(ctx.Err(), r.denial(queue))
}

// planRound chooses the partitions to fetch. They are in the order of the queue, since a leader sends the first
// batch of its response whatever its size.
func (r *reader) planRound(queue []*partition) []*fetch {
	var fetches []*fetch
	for _, p := range queue {
		if len(fetches) >= r.limit-len(r.taken) && p.nextRank() != noRank && r.matcher.matchesAll() {
			break // The page cannot reach this partition.
		}
		if len(p.found) == 0 {
			fetches = append(fetches, &fetch{partition: p, offset: p.at})
		}
	}
	total := 0
	for i, f := range fetches {
		share := min(roundBytes/len(fetches), firstFetchBytes<<min(f.scans, 4), maxFetchBytes)
		f.maxBytes = max(share, f.needBytes, minFetchBytes)
		if total += f.maxBytes; total > roundBytes {
			return fetches[:i]
		}
		if r.backward {
			fitting := int64(0.8 * float64(f.maxBytes) / max(f.bytesPerOffset, 1e-9))
			f.offset = f.at - max(1, min(f.window, fitting, f.at-f.start))
		}
	}
	return fetches
}

// fetchFrom gives each fetch its outcome. It returns an error only if the user's quota allows no fetch in time.
func (r *reader) fetchFrom(ctx context.Context, leader int32, fetches []*fetch) error {
	asked, waiting := kmsg.FetchRequestTopic{Topic: r.name, TopicID: r.id}, map[int32]*fetch{}
	for _, f := range fetches {
		one := kmsg.NewFetchRequestTopicPartition()
		one.Partition, one.FetchOffset, one.PartitionMaxBytes = f.index, f.offset, int32(f.maxBytes)
		asked.Partitions, waiting[f.index] = append(asked.Partitions, one), f
	}
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel, request.Topics = math.MaxInt32, readCommitted, []kmsg.FetchRequestTopic{asked}
	send := func(throttle time.Duration) (*kmsg.FetchResponse, error) {
		ctx, cancel := context.WithTimeout(ctx, throttle+leaderTimeout)
		defer cancel()
		return request.RequestWith(ctx, r.broker(leader))
	}
	response, err := send(0)
	// A throttled response has no partitions. The leader answers the next fetch once the throttle time is over.
	if err == nil && len(response.Topics) == 0 && response.ThrottleMillis > 0 {
		throttle := time.Duration(response.ThrottleMillis) * time.Millisecond
		if throttle > maxThrottle {
			return kafkaerr.New(kerr.ThrottlingQuotaExceeded,
				"the quota for reading (consumer_byte_rate) would hold the next records back for %v, and a request waits at most %v", throttle, maxThrottle)
		}
		response, err = send(throttle)
	}
	if err == nil && len(response.Topics) == 1 {
		ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
		defer cancel()
		hadData := false
		for _, answer := range response.Topics[0].Partitions {
			if f := waiting[answer.Partition]; f != nil {
				r.setOutcome(ctx, f, answer, hadData)
				hadData = hadData || len(f.data) > 0
				delete(waiting, f.index)
			}
		}
	}
	for _, f := range waiting {
		f.err = admin.LeaderSilent(leader)
	}
	return nil
}

// setOutcome gives a fetch its outcome, and finds out why it has no data. followsData means that an earlier partition
// of the response has some.
func (r *reader) setOutcome(ctx context.Context, f *fetch, answer kmsg.FetchResponseTopicPartition, followsData bool) {
	f.data, f.aborted, f.err = answer.RecordBatches, answer.AbortedTransactions, kerr.ErrorForCode(answer.ErrorCode)
	switch {
	case f.err == nil && len(f.data) > 0:
	case f.err == nil && answer.LastStableOffset < f.end: // This leader is behind the one that gave the bounds.
		f.err = kerr.NotLeaderForPartition
	case f.err == nil && followsData:
		f.needBytes = min(4*f.maxBytes, roundBytes/4)
	case ctx.Err() == nil: // Otherwise the next round finds out.
		f.err = admin.FetchPosition{Leader: r.broker(r.leaders[f.index]), Topic: r.name, Partition: f.index, Offset: f.offset}.ExplainEmpty(ctx, f.err)
		f.drained, f.needBytes = f.err == nil, 0
	}
}

// take acts on the outcome of a fetch.
func (r *reader) take(f *fetch, allowed allowance) {
	switch {
	case errors.Is(f.err, admin.ErrNotDownloaded):
		if r.downloadsUntil = cmp.Or(r.downloadsUntil, time.Now().Add(downloadWait)); time.Now().After(r.downloadsUntil) {
			f.failure = stoppedAt{f.offset, f.err}
		}
	case errors.Is(f.err, kerr.CorruptMessage):
		r.meetCorruption(f)
	case errors.Is(f.err, admin.ErrDownloadFailed):
		f.failure = stoppedAt{f.offset, f.err}
	case f.err != nil:
		f.failure = f.err
	case f.drained && r.backward:
		f.window, f.bytesPerOffset = longer(f.at-f.offset), 0
		r.moveTo(f.partition, f.offset)
	case f.drained:
		r.moveTo(f.partition, f.end)
	case len(f.data) > 0:
		r.scan(f, allowed)
	}
}

func longer(window int64) int64 { return min(window, math.MaxInt64/windowGrowth) * windowGrowth }

// meetCorruption ends a partition at a corrupt batch. Reading backward, it first closes in on the batch, so that the
// records after it are not lost.
func (r *reader) meetCorruption(f *fetch) {
	if f.corruptAt == nil || f.offset < *f.corruptAt {
		f.corruptAt = new(f.offset)
	}
	if f.window = (f.at - f.offset) / 2; f.window == 0 {
		f.failure = stoppedAt{*f.corruptAt, kerr.CorruptMessage}
	}
}
