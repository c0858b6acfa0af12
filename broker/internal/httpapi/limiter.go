package httpapi

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/broker/internal/auth"
)

// placesOfUser is how many of the reads, or of the changes, one logged-in user may run at once. The rest is for the others,
// so that a script whose requests wait for its quota or for replicas cannot hold up a repair.
const placesOfUser = 6

// places shares out something bounded, such as the requests that may run or the bytes of their bodies, so that no
// logged-in user gets all of it. It is safe for concurrent use.
type places struct {
	taken         *semaphore.Weighted
	count, ofUser int64

	mu    sync.Mutex
	users map[string]*userPlaces
}

// userPlaces exists while a user has requests that run or wait.
type userPlaces struct {
	taken    *semaphore.Weighted
	requests int
}

func newPlaces(count, ofUser int64) *places {
	return &places{taken: semaphore.NewWeighted(count), count: count, ofUser: ofUser, users: map[string]*userPlaces{}}
}

func (p *places) areFull() bool {
	if !p.taken.TryAcquire(1) {
		return true
	}
	p.taken.Release(1)
	return false
}

// take waits for so many places, and reports false if ctx ends first. Call leave in either case.
func (p *places) take(ctx context.Context, principal string, count int64) (leave func(), ok bool) {
	user := p.join(principal)
	var held []*semaphore.Weighted
	leave = func() {
		for _, taken := range held {
			taken.Release(count)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if user.requests--; user.requests == 0 {
			delete(p.users, principal)
		}
	}
	for _, taken := range []*semaphore.Weighted{user.taken, p.taken} {
		if taken.Acquire(ctx, count) != nil {
			return leave, false
		}
		held = append(held, taken)
	}
	return leave, true
}

func (p *places) join(principal string) *userPlaces {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users[principal] == nil {
		count := p.ofUser
		if principal == auth.Anonymous { // There are no other users then.
			count = p.count
		}
		p.users[principal] = &userPlaces{taken: semaphore.NewWeighted(count)}
	}
	p.users[principal].requests++
	return p.users[principal]
}
