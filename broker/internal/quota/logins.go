package quota

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/connlimit"
)

const (
	// An address may fail to log in once a second, and loginBurst's worth at once.
	loginRate, loginBurst = 1, 30 * time.Second
	// maxLoginBacklog is how long an address is slowed after its last failure, at most.
	maxLoginBacklog = time.Minute
	// maxTrusted bounds the pairs of an address and a user whose success is remembered.
	maxTrusted = 100_000
)

// LoginGuard slows the guessing of passwords, by address. Once an address has failed too often, the outcomes of
// its logins are withheld for a time. That includes successes, or else a guesser would take a moment's silence
// for a failure. Nobody is locked out, and a user whose last login from that address succeeded does not wait.
// It is safe for concurrent use.
type LoginGuard struct {
	failures *Manager
	seed     maphash.Seed

	mu      sync.Mutex
	trusted map[uint64]bool // by a hash of the address and the user
}

// NewLoginGuard returns a LoginGuard that knows of no login.
func NewLoginGuard() *LoginGuard {
	return &LoginGuard{failures: NewManager(0, 0), seed: maphash.MakeSeed(), trusted: map[uint64]bool{}}
}

// Record counts the outcome of a login, and returns for how long it should be withheld.
func (g *LoginGuard) Record(address netip.Addr, user string, succeeded bool, now time.Time) time.Duration {
	origin := connlimit.Origin(address)
	key, failures := g.keyOf(origin, user), 0
	g.mu.Lock()
	if !succeeded {
		failures = 1
		delete(g.trusted, key)
	}
	trusted := g.trusted[key]
	g.mu.Unlock()
	if trusted {
		return 0
	}
	wait, _ := g.failures.Admit(Limit{Rate: loginRate, bucket: bucketID{kind: Login, address: origin}}, failures, maxLoginBacklog, now)
	return wait
}

// Trust spares a user's later logins from an address the wait, until one of them fails. Call it only once a success
// is no longer withheld. A guesser could otherwise send each guess twice, and have the second answer at once.
func (g *LoginGuard) Trust(address netip.Addr, user string) {
	key := g.keyOf(connlimit.Origin(address), user)
	g.mu.Lock()
	defer g.mu.Unlock()
	for other := range g.trusted {
		if len(g.trusted) < maxTrusted || g.trusted[key] {
			break
		}
		delete(g.trusted, other)
	}
	g.trusted[key] = true
}

func (g *LoginGuard) keyOf(origin netip.Addr, user string) uint64 {
	type pair struct {
		origin netip.Addr
		user   string
	}
	return maphash.Comparable(g.seed, pair{origin, user})
}
