package httpapi

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ikada-io/ikada/broker/internal/auth"
)

// concurrentOfUser is how many of the reads, or of the changes, one logged-in user may run at once. The rest is for the others,
// so that a script whose requests wait for its quota or for replicas cannot hold up a repair.
const concurrentOfUser = 6

// limiter shares out something bounded, such as the requests that may run or the bytes of their bodies, so that no
// logged-in user gets all of it. It is safe for concurrent use.
type limiter struct {
	taken         *semaphore.Weighted
	count, ofUser int64

	mu    sync.Mutex
	users map[string]*userShare
}

// userShare exists while a user has requests that run or wait.
type userShare struct {
	taken    *semaphore.Weighted
	requests int
}

func newLimiter(count, ofUser int64) *limiter {
	return &limiter{taken: semaphore.NewWeighted(count), count: count, ofUser: ofUser, users: map[string]*userShare{}}
}

func (l *limiter) isFull() bool {
	if !l.taken.TryAcquire(1) {
		return true
	}
	l.taken.Release(1)
	return false
}

// take waits for an amount, and reports false if ctx ends first. Call release in either case.
func (l *limiter) take(ctx context.Context, principal string, count int64) (release func(), ok bool) {
	user := l.shareOf(principal)
	var held []*semaphore.Weighted
	release = func() {
		for _, taken := range held {
			taken.Release(count)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if user.requests--; user.requests == 0 {
			delete(l.users, principal)
		}
	}
	for _, taken := range []*semaphore.Weighted{user.taken, l.taken} {
		if taken.Acquire(ctx, count) != nil {
			return release, false
		}
		held = append(held, taken)
	}
	return release, true
}

// shareOf counts one more request of a user.
func (l *limiter) shareOf(principal string) *userShare {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users[principal] == nil {
		count := l.ofUser
		if principal == auth.Anonymous { // There are no other users then.
			count = l.count
		}
		l.users[principal] = &userShare{taken: semaphore.NewWeighted(count)}
	}
	l.users[principal].requests++
	return l.users[principal]
}
