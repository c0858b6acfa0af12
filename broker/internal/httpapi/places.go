package httpapi

import (
	"context"
	"sync"

	"github.com/ikada-io/ikada/broker/internal/auth"
)

// placesOfUser is how many of the reads, or of the changes, one logged-in user may run at once. The rest is for the others,
// so that a script whose requests wait for its quota or for replicas cannot hold up a repair.
const placesOfUser = 6

// places lets a bounded number of requests run at once. It is safe for concurrent use.
type places struct {
	taken chan struct{}

	mu    sync.Mutex
	users map[string]*userPlaces
}

// userPlaces exists while a user has requests that run or wait.
type userPlaces struct {
	taken    chan struct{}
	requests int
}

func newPlaces(count int) *places {
	return &places{taken: make(chan struct{}, count), users: map[string]*userPlaces{}}
}

func (p *places) areFull() bool { return len(p.taken) == cap(p.taken) }

// take waits for a place, and reports false if ctx ends first. Call leave in either case.
func (p *places) take(ctx context.Context, principal string) (leave func(), ok bool) {
	user := p.join(principal)
	var held []chan struct{}
	leave = func() {
		for _, taken := range held {
			<-taken
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if user.requests--; user.requests == 0 {
			delete(p.users, principal)
		}
	}
	for _, taken := range []chan struct{}{user.taken, p.taken} {
		select {
		case taken <- struct{}{}:
			held = append(held, taken)
		case <-ctx.Done():
			return leave, false
		}
	}
	return leave, true
}

func (p *places) join(principal string) *userPlaces {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users[principal] == nil {
		count := placesOfUser
		if principal == auth.Anonymous { // There are no other users then.
			count = cap(p.taken)
		}
		p.users[principal] = &userPlaces{taken: make(chan struct{}, count)}
	}
	p.users[principal].requests++
	return p.users[principal]
}
