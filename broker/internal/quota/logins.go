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
	if wasTrusted := g.setTrusted(origin, user, succeeded); wasTrusted && succeeded {
		return 0
	}
	failures := 1
	if succeeded {
		failures = 0
	}
	wait, _ := g.failures.Admit(Limit{Rate: loginRate, bucket: bucketID{kind: Login, address: origin}}, failures, maxLoginBacklog, now)
	return wait
}

func (g *LoginGuard) setTrusted(origin netip.Addr, user string, trusted bool) (was bool) {
	type pair struct {
		origin netip.Addr
		user   string
	}
	key := maphash.Comparable(g.seed, pair{origin, user})
	g.mu.Lock()
	defer g.mu.Unlock()
	switch was = g.trusted[key]; {
	case !trusted:
		delete(g.trusted, key)
	case !was:
		for other := range g.trusted {
			if len(g.trusted) < maxTrusted {
				break
			}
			delete(g.trusted, other)
		}
		g.trusted[key] = true
	}
	return was
}
