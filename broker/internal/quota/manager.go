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
	// maxBuckets bounds the buckets, since clients choose their own IDs. Beyond it, the newcomers under each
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

// Manager holds the quota buckets of one broker. It is safe for concurrent use.
type Manager struct {
	burst time.Duration
	seed  maphash.Seed

	mu sync.Mutex
	// buckets is keyed by a hash of the Limit, so a long name costs no memory and a changed quota starts
	// afresh.
	buckets map[uint64]bucket
	swept   time.Time
}

// bucket is a token bucket, kept as the time at which it has paid for all the bytes recorded so far.
type bucket struct {
	// drainedAt is that time. It lies in the past while the bucket has tokens saved up.
	drainedAt time.Time
	// source keeps the quota alive. Its address is part of the key, so a later quota must not reuse it.
	source *metadata.Quota
}

// NewManager returns a Manager under which a client that has been idle may send burst's worth of its rate at
// once.
func NewManager(burst time.Duration) *Manager {
	return &Manager{burst: min(burst, maxThrottle), seed: maphash.MakeSeed(), buckets: map[uint64]bucket{}}
}

// Record counts bytes against a limit, and returns how long the client must wait to be within its rate. The
// wait includes the backlog of the whole bucket, so its clients take turns. Negative bytes are a refund.
func (m *Manager) Record(limit Limit, bytes int, now time.Time) time.Duration {
	if limit.Rate == 0 {
		return 0
	}
	cost := time.Duration(max(-float64(maxThrottle), min(math.Ceil(float64(bytes)/float64(limit.Rate)*float64(time.Second)), float64(maxThrottle))))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep(now)
	key, backlog := m.find(limit, now)
	backlog = min(backlog+cost, max(backlog, cost, maxBacklog))
	m.buckets[key] = bucket{now.Add(backlog), limit.source}
	// A response states whole milliseconds. The remainder stays in the bucket, and adds to the next wait.
	return max(backlog, 0).Truncate(time.Millisecond)
}

// Available returns the bytes that could pass now without a wait, but at least minFetchWindow's worth.
func (m *Manager) Available(limit Limit, now time.Time) int {
	m.mu.Lock()
	_, backlog := m.find(limit, now)
	m.mu.Unlock()
	return int(min(float64(limit.Rate)*max(-backlog, minFetchWindow).Seconds(), math.MaxInt32))
}

// find returns a bucket's key and its backlog, which is negative if it has tokens saved up. The caller holds
// mu.
func (m *Manager) find(limit Limit, now time.Time) (key uint64, backlog time.Duration) {
	key = maphash.Comparable(m.seed, limit)
	if _, known := m.buckets[key]; !known && len(m.buckets) >= maxBuckets {
		limit.bucket = bucketID{direction: limit.bucket.direction}
		key = maphash.Comparable(m.seed, limit)
	}
	return key, max(m.buckets[key].drainedAt.Sub(now), -m.burst)
}

// sweep drops the buckets that are full again, since they equal new ones. The caller holds mu.
func (m *Manager) sweep(now time.Time) {
	if now.Sub(m.swept) >= sweepEvery {
		m.swept = now
		maps.DeleteFunc(m.buckets, func(_ uint64, a bucket) bool { return now.Sub(a.drainedAt) >= m.burst })
	}
}
