package share

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// maxReads limits how often a fetch reads one partition, and finds nothing to deliver, before it turns to
// the others.
const maxReads = 100

// Limits say how much a fetch wants, from all of its partitions together.
type Limits struct {
	MaxWait            time.Duration
	MinBytes, MaxBytes int
	MaxRecords         int64
	// Strict forbids acquiring more than MaxRecords in order to finish a batch (KIP-1206).
	Strict bool
}

// Fetched is a fetch's result for one partition: an error, or records.
type Fetched struct {
	Key metadata.TopicIDPartition
	Err error
	// Records holds whole batches, of which only the Acquired offsets are the member's. The caller must
	// release it.
	Records  storage.Slice
	Acquired []inflight.Range
}

// fetch is the state of one call of Request.Fetch.
type fetch struct {
	*Request
	keys      []metadata.TopicIDPartition
	rules     inflight.Rules
	isolation replication.Isolation
	// resumes means that the member has not fetched for so long that it may have left the group in between.
	resumes bool
	// left is what remains of the limits.
	left    Limits
	results []Fetched
	// hasRecords means that the results hold a batch.
	hasRecords bool
	// partitions holds the share partitions of the keys, as prepare last found them.
	partitions []*sharePartition
}

// Fetch acquires records from some of the session's partitions, and waits for them if there are none. It
// returns only the partitions that have records or an error. The caller has authorized the keys, and authorize does so
// again after each wait.
func (r *Request) Fetch(ctx context.Context, keys []metadata.TopicIDPartition, limits Limits, authorize func(metadata.TopicIDPartition) error) []Fetched {
	if len(keys) == 0 || limits.MaxRecords <= 0 || limits.MaxBytes <= 0 {
		return nil
	}
	first := int(r.epoch) % len(keys) // The partitions take turns to come first, so that none is starved.
	f := fetch{
		Request: r, keys: slices.Concat(keys[first:], keys[:first]), left: limits,
		rules: rulesOf(r.Settings), isolation: replication.Isolation(r.Settings.ReadCommitted),
	}
	now := time.Now()
	last := r.session.fetchedAt.Swap(&now)
	f.resumes = last == nil || now.Sub(*last) > r.Settings.HeartbeatInterval
	deadline, watch := now.Add(limits.MaxWait), logWatch{}
	defer watch.close()
	for isFirst := true; ; isFirst = false {
		acquirable, waiting := r.group.acquirable.Next(), time.Now().Before(deadline)
		ready, again := f.confirm(ctx, f.prepare(ctx))
		if !waiting || len(f.results) > 0 || f.hasMinBytes(ready) {
			for _, p := range ready {
				again = f.acquire(ctx, p) || again
			}
		}
		// Even a fetch that does not wait looks a second time, so that it gets records straight after a reset.
		if len(f.results) > 0 || len(r.failed) > 0 || !waiting && (!again || !isFirst) || ctx.Err() != nil || r.session.ended.Load() {
			return f.results
		}
		// A change from before a partition was watched is not reported, so the partition is looked at again.
		if !watch.add(f.partitions) && !again {
			watch.wait(ctx, acquirable, deadline)
		}
		f.dropUnauthorized(authorize)
	}
}

// dropUnauthorized fails the partitions that the member may no longer read, so that it gets no record that was
// written after it lost that right.
func (f *fetch) dropUnauthorized(authorize func(metadata.TopicIDPartition) error) {
	f.keys = slices.DeleteFunc(f.keys, func(key metadata.TopicIDPartition) bool {
		err := authorize(key)
		if err != nil {
			f.fail(key, err)
		}
		return err != nil
	})
}

func (f *fetch) fail(key metadata.TopicIDPartition, err error) {
	f.results = append(f.results, Fetched{Key: key, Err: clientError(err)})
}

// prepare returns the partitions that may have records to acquire, and has each of them written unless
// that has been done since the request began.
func (f *fetch) prepare(ctx context.Context) (candidates []*sharePartition) {
	g := f.group
	f.partitions = f.partitions[:0]
	for _, key := range f.keys {
		leader, err := g.manager.options.Replicas.Leader(ctx, key, -1)
		if err != nil {
			f.fail(key, err)
			continue
		}
		logStart, readable := leader.LogStartOffset(), leader.MaxReadableOffset(f.isolation)
		g.mu.Lock()
		p := g.partitionFor(key, leader)
		// The group's offsets may have been reset while this member was away, and only a write finds that out.
		wanted := p.records == nil || (f.resumes || f.Added[key]) && p.lastStored < f.firstWrite
		if !wanted {
			_, wanted = f.plan(p, logStart, readable)
		}
		if wanted && p.lastBegun < f.firstWrite {
			g.markDirty(p)
		}
		g.mu.Unlock()
		if f.partitions = append(f.partitions, p); wanted {
			candidates = append(candidates, p)
		}
	}
	return candidates
}

// plan returns the offsets to read from a partition, if it has any to acquire. The caller holds
// shareGroup.mu.
func (f *fetch) plan(p *sharePartition, logStart, readable int64) (inflight.Span, bool) {
	if p.records.AdvanceLogStart(logStart) {
		f.group.changed(p)
	}
	return p.records.Plan(f.left.MaxRecords, readable, f.rules)
}

// confirm waits for the request's acknowledgements and the candidates' writes. It returns the candidates
// whose state is still this leader's, and whether the state of any must be claimed again.
func (f *fetch) confirm(ctx context.Context, candidates []*sharePartition) (confirmed []*sharePartition, again bool) {
	if failed := f.Acknowledged(ctx); len(failed) > 0 || len(candidates) == 0 {
		notify.Poke(f.group.wake)
		return nil, false
	}
	ctx, done := waitingForWrite(ctx)
	defer done()
	for _, p := range candidates {
		switch err := f.group.awaitStored(ctx, p, f.firstWrite); {
		case err == nil:
			confirmed = append(confirmed, p)
		case errors.Is(err, kerr.FencedStateEpoch):
			again = true
		case errors.Is(err, errNotStored): // Consumers know no error for this, and simply fetch again.
		default:
			f.fail(p.key, err)
		}
	}
	return confirmed, again
}

// hasMinBytes reports whether the partitions have enough for an answer before the fetch's time is up.
func (f *fetch) hasMinBytes(partitions []*sharePartition) bool {
	missing := f.left.MinBytes
	if missing <= 1 {
		return true
	}
	for _, p := range partitions {
		wanted, readable, ok := f.nextRead(p)
		if !ok {
			continue
		}
		records, err := p.leader.Read(wanted.First, readable, missing, true)
		records.Release()
		// A read that stops early has reached its limit, or the end of a segment.
		if missing -= records.Len(); err != nil || missing <= 0 || records.Next() < readable {
			return true
		}
	}
	return false
}

// nextRead is plan for a caller that holds no lock. It also returns the offset below which the log can be read.
func (f *fetch) nextRead(p *sharePartition) (wanted inflight.Span, readable int64, ok bool) {
	logStart, readable := p.leader.LogStartOffset(), p.leader.MaxReadableOffset(f.isolation)
	f.group.mu.Lock()
	defer f.group.mu.Unlock()
	wanted, ok = f.plan(p, logStart, readable)
	return wanted, readable, ok
}

// acquire adds a partition's next records to the results, if the limits leave room. It reports whether
// it gave up while skipping records that cannot be delivered.
func (f *fetch) acquire(ctx context.Context, p *sharePartition) (unfinished bool) {
	if f.left.MaxRecords <= 0 || f.left.MaxBytes <= 0 {
		return false
	}
	select {
	case p.reading <- struct{}{}:
		defer func() { <-p.reading }()
	case <-ctx.Done():
		return false
	}
	for range maxReads {
		wanted, readable, ok := f.nextRead(p)
		if !ok {
			return false
		}
		// The first batch of a response is sent whatever its size, or a consumer could be stuck (KIP-74).
		records, contents, err := read(p.leader, wanted, readable, f.isolation, f.left.MaxBytes, !f.hasRecords)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			continue // Retention has just moved the log start offset.
		} else if err != nil {
			f.fail(p.key, err)
		}
		if records.Len() == 0 {
			return false
		}
		acquired, skipped := f.lock(p, contents)
		if len(acquired) > 0 {
			f.add(Fetched{Key: p.key, Records: records, Acquired: acquired})
			return false
		}
		if records.Release(); !skipped {
			return false
		}
	}
	return true
}

// lock acquires records that have been read. See inflight.Partition.Acquire.
func (f *fetch) lock(p *sharePartition, contents inflight.Contents) (acquired []inflight.Range, skipped bool) {
	g, now := f.group, time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.dropped != nil || f.session.ended.Load() {
		return nil, false
	}
	demand := inflight.Demand{Member: f.session.key.member, MaxRecords: f.left.MaxRecords, Strict: f.left.Strict}
	if acquired, skipped = p.records.Acquire(demand, contents, now, f.rules); skipped {
		g.changed(p)
	}
	g.sweepBy(now.Add(f.rules.LockDuration))
	return acquired, skipped
}

func (f *fetch) add(result Fetched) {
	f.results, f.hasRecords = append(f.results, result), true
	f.left.MaxBytes -= result.Records.Len()
	for _, r := range result.Acquired {
		f.left.MaxRecords -= r.Last - r.First + 1
	}
}
