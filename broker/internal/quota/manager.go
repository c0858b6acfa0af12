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
	// Clients choose their IDs. Past maxAccounts, the newcomers under each quota share an account.
	maxBuckets = 100_000
	sweepEvery = time.Second
	// maxThrottle is the longest that a response can state.
	maxThrottle = math.MaxInt32 * time.Millisecond
	// maxBacklog bounds what clients that reconnect instead of waiting can leave to the others.
	maxBacklog = 5 * time.Minute
	// minFetchWindow is small, so that many consumers of one allowance are each served often.
	minFetchWindow = 100 * time.Millisecond
)

// Manager counts what clients under a Limit have used on this broker. It is safe for concurrent use.
type Manager struct {
	burst time.Duration
	seed  maphash.Seed

	mu sync.Mutex
	// The key is a hash of the Limit, so a long name costs no memory and a changed quota starts afresh.
	buckets map[uint64]bucket
	swept   time.Time
}

type bucket struct {
	// drainedAt is the time by which the account's bytes would have passed at its rate.
	drainedAt time.Time
	// source is held so that no later quota gets its address, and with it this account.
	source *metadata.Quota
}

// NewManager lets a client that has been idle use at once what its rate gives in burst.
func NewManager(burst time.Duration) *Manager {
	return &Manager{burst: min(burst, maxThrottle), seed: maphash.MakeSeed(), buckets: map[uint64]bucket{}}
}

// Record counts bytes, and returns how long until they are paid for. Callers are thus in line.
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
	// A wait that a response cannot state adds up with the next.
	return max(backlog, 0).Truncate(time.Millisecond)
}

// available is the bytes that could pass now without a wait, or a turn's worth if that is more.
func (m *Manager) available(limit Limit, now time.Time) int {
	m.mu.Lock()
	_, backlog := m.find(limit, now)
	m.mu.Unlock()
	return int(min(float64(limit.Rate)*max(-backlog, minFetchWindow).Seconds(), math.MaxInt32))
}

// find gives an account's key and debt, which is negative for what it has saved up.
func (m *Manager) find(limit Limit, now time.Time) (key uint64, backlog time.Duration) {
	key = maphash.Comparable(m.seed, limit)
	if _, known := m.buckets[key]; !known && len(m.buckets) >= maxBuckets {
		limit.bucket = bucketID{direction: limit.bucket.direction}
		key = maphash.Comparable(m.seed, limit)
	}
	return key, max(m.buckets[key].drainedAt.Sub(now), -m.burst)
}

// sweep forgets the accounts that are as good as new.
func (m *Manager) sweep(now time.Time) {
	if now.Sub(m.swept) >= sweepEvery {
		m.swept = now
		maps.DeleteFunc(m.buckets, func(_ uint64, a bucket) bool { return now.Sub(a.drainedAt) >= m.burst })
	}
}
