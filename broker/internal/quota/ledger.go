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
	maxAccounts = 100_000
	sweepEvery  = time.Second
	// maxWait is the longest that a response can state.
	maxWait = math.MaxInt32 * time.Millisecond
	// maxBacklog bounds what clients that reconnect instead of waiting can leave to the others.
	maxBacklog = 5 * time.Minute
	// shortestTurn is small, so that many consumers of one allowance are each served often.
	shortestTurn = 100 * time.Millisecond
)

// Ledger counts what clients under a Limit have used on this broker. It is safe for concurrent use.
type Ledger struct {
	burst time.Duration
	seed  maphash.Seed

	mu sync.Mutex
	// The key is a hash of the Limit, so a long name costs no memory and a changed quota starts afresh.
	accounts map[uint64]account
	swept    time.Time
}

type account struct {
	// paidUntil is the time by which the account's bytes would have passed at its rate.
	paidUntil time.Time
	// source is held so that no later quota gets its address, and with it this account.
	source *metadata.Quota
}

// NewLedger lets a client that has been idle use at once what its rate gives in burst.
func NewLedger(burst time.Duration) *Ledger {
	return &Ledger{burst: min(burst, maxWait), seed: maphash.MakeSeed(), accounts: map[uint64]account{}}
}

// Charge counts bytes, and returns how long until they are paid for. Callers are thus in line.
func (l *Ledger) Charge(limit Limit, bytes int, now time.Time) time.Duration {
	if limit.Rate == 0 {
		return 0
	}
	cost := time.Duration(max(-float64(maxWait), min(math.Ceil(float64(bytes)/float64(limit.Rate)*float64(time.Second)), float64(maxWait))))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweep(now)
	key, owed := l.find(limit, now)
	owed = min(owed+cost, max(owed, cost, maxBacklog))
	l.accounts[key] = account{now.Add(owed), limit.source}
	// A wait that a response cannot state adds up with the next.
	return max(owed, 0).Truncate(time.Millisecond)
}

// saved is the bytes that could pass now without a wait, or a turn's worth if that is more.
func (l *Ledger) saved(limit Limit, now time.Time) int {
	l.mu.Lock()
	_, owed := l.find(limit, now)
	l.mu.Unlock()
	return int(min(float64(limit.Rate)*max(-owed, shortestTurn).Seconds(), math.MaxInt32))
}

// find gives an account's key and debt, which is negative for what it has saved up.
func (l *Ledger) find(limit Limit, now time.Time) (key uint64, owed time.Duration) {
	key = maphash.Comparable(l.seed, limit)
	if _, known := l.accounts[key]; !known && len(l.accounts) >= maxAccounts {
		limit.shared = sharers{direction: limit.shared.direction}
		key = maphash.Comparable(l.seed, limit)
	}
	return key, max(l.accounts[key].paidUntil.Sub(now), -l.burst)
}

// sweep forgets the accounts that are as good as new.
func (l *Ledger) sweep(now time.Time) {
	if now.Sub(l.swept) >= sweepEvery {
		l.swept = now
		maps.DeleteFunc(l.accounts, func(_ uint64, a account) bool { return now.Sub(a.paidUntil) >= l.burst })
	}
}
