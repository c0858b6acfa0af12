package quota

import (
	"hash/maphash"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

const (
	// maxBuckets bounds the buckets, since clients choose their own IDs. Beyond it, the new clients under each
	// quota share one bucket.
	maxBuckets = 100_000
	sweepEvery = time.Second
	// maxThrottle is the longest throttle time that fits in a response.
	maxThrottle = math.MaxInt32 * time.Millisecond
	// maxBacklog bounds the wait that clients can pile up for the others in their bucket by reconnecting
	// instead of waiting.
	maxBacklog = 5 * time.Minute
	// minFetchWindow is the least time's worth of bytes that a fetch is allowed. It is short, so that each of
	// many consumers in one bucket is served often.
	minFetchWindow = 100 * time.Millisecond
)

// Manager holds quota buckets of one broker. It is safe for concurrent use.
type Manager struct {
	shapes [Kinds]shape
	seed   maphash.Seed

	mu sync.Mutex
	// buckets is keyed by a hash of the Limit, so a long name costs no memory and a changed quota starts
	// afresh.
	buckets map[uint64]bucket
	swept   time.Time
}

// shape is what the buckets of one kind have in common. Amounts are given as the time that the rate takes for them.
type shape struct {
	// burst is what an idle client saves up.
	burst time.Duration
	// maxBacklog is the most that a bucket remembers, unless one charge alone is more and ownCharge is set.
	maxBacklog time.Duration
	ownCharge  bool
	// maxWait bounds one throttle time.
	maxWait time.Duration
}

// bucket is a token bucket, kept as the time at which it has paid for all that was recorded so far.
type bucket struct {
	// drainedAt is that time. It lies in the past while the bucket has tokens saved up.
	drainedAt time.Time
	kind      Kind
	// source keeps the quota alive. Its address is part of the key, so a later quota must not reuse it.
	source *metadata.Quota
}

// NewManager returns a Manager under which a client that has been idle may use burst's worth of its quota at
// once. Like Kafka, it throttles a request for its time by at most one window, so that heartbeats still arrive.
func NewManager(burst, window time.Duration) *Manager {
	burst = min(burst, maxThrottle)
	bytes := shape{burst: burst, maxBacklog: maxBacklog, ownCharge: true, maxWait: maxThrottle}
	// What has been charged may be refunded, so these buckets must not forget any of it.
	admitted := func(burst time.Duration) shape {
		return shape{burst: burst, maxBacklog: 2 * maxThrottle, maxWait: maxThrottle}
	}
	return &Manager{seed: maphash.MakeSeed(), buckets: map[uint64]bucket{}, shapes: [Kinds]shape{
		Produce: bytes, Fetch: bytes,
		Request:  {burst: burst, maxBacklog: burst, maxWait: window},
		Mutation: admitted(burst), Connection: admitted(burst), Expansion: admitted(builtInBurst),
		Lookup:    {burst: builtInBurst, maxBacklog: 2 * maxBuiltInWait, maxWait: maxBuiltInWait},
		Reconnect: {burst: builtInBurst, maxBacklog: 2 * maxBuiltInWait, maxWait: maxBuiltInWait},
		Login:     {burst: loginBurst, maxBacklog: maxLoginBacklog, maxWait: maxLoginBacklog},
	}}
}

// Record counts an amount against a limit, and returns how long the client must wait to be within its rate.
// The wait includes the backlog of the whole bucket, so its clients take turns. A negative amount is a refund.
func (m *Manager) Record(limit Limit, amount int, now time.Time) time.Duration {
	if limit.Rate == 0 {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// A response states whole milliseconds. The remainder stays in the bucket, and adds to the next wait.
	return m.waitFor(limit, m.charge(limit, amount, now)).Truncate(time.Millisecond)
}

// Admit is Record for what is charged before it is done. It returns how long earlier charges make the client
// wait, and counts the amount only if that is no longer than longest.
func (m *Manager) Admit(limit Limit, amount int, longest time.Duration, now time.Time) (wait time.Duration, admitted bool) {
	if limit.Rate == 0 {
		return 0, true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_, backlog := m.find(limit, now)
	// It is rounded up, so that a client which has waited that long is admitted.
	if wait = (m.waitFor(limit, backlog) + time.Millisecond - 1).Truncate(time.Millisecond); wait > longest {
		return wait, false
	}
	if amount != 0 {
		m.charge(limit, amount, now)
	}
	return wait, true
}

// Available returns the bytes that could pass now without a wait, but at least minFetchWindow's worth.
func (m *Manager) Available(limit Limit, now time.Time) int {
	m.mu.Lock()
	_, backlog := m.find(limit, now)
	m.mu.Unlock()
	return int(min(limit.Rate*max(-backlog, minFetchWindow).Seconds(), math.MaxInt32))
}

func (m *Manager) waitFor(limit Limit, backlog time.Duration) time.Duration {
	return min(max(backlog, 0), m.shapes[limit.Kind()].maxWait)
}

// charge adds an amount to a bucket, and returns its backlog. The caller holds mu.
func (m *Manager) charge(limit Limit, amount int, now time.Time) time.Duration {
	cost := time.Duration(max(-float64(maxThrottle), min(math.Ceil(float64(amount)/limit.Rate*float64(time.Second)), float64(maxThrottle))))
	m.sweep(now)
	key, backlog := m.find(limit, now)
	most := m.shapes[limit.Kind()].maxBacklog
	if m.shapes[limit.Kind()].ownCharge {
		most = max(backlog, cost, most)
	}
	backlog = min(backlog+cost, most)
	m.buckets[key] = bucket{now.Add(backlog), limit.Kind(), limit.source}
	return backlog
}

// find returns a bucket's key and its backlog, which is negative if it has tokens saved up. The caller holds
// mu.
func (m *Manager) find(limit Limit, now time.Time) (key uint64, backlog time.Duration) {
	key = maphash.Comparable(m.seed, limit)
	if _, known := m.buckets[key]; !known && len(m.buckets) >= maxBuckets {
		limit.bucket = bucketID{kind: limit.Kind()}
		key = maphash.Comparable(m.seed, limit)
	}
	return key, max(m.buckets[key].drainedAt.Sub(now), -m.shapes[limit.Kind()].burst)
}

// sweep drops the buckets that are full again, since they equal new ones. The caller holds mu.
func (m *Manager) sweep(now time.Time) {
	if now.Sub(m.swept) >= sweepEvery {
		m.swept = now
		maps.DeleteFunc(m.buckets, func(_ uint64, b bucket) bool { return now.Sub(b.drainedAt) >= m.shapes[b.kind].burst })
	}
}
