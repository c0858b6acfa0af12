package replication

import (
	"time"

	"github.com/ikada-io/ikada/internal/config"
)

// addCatchingUp answers a follower that is not in sync, as far as its throttle allows.
func (b *replyBuilder) addCatchingUp(f *followerState, maxBytes int) {
	s, l := b.session, f.cursor.leader
	limit := l.partition.throttle.Load().sendRate(s.hello.Follower.Broker)
	if limit == config.Unthrottled || f.answered || f.position.FetchOffset >= l.LogEndOffset() || l.waitsFor(s.hello.Follower.Broker) {
		b.add(f, maxBytes, false)
		return
	}
	now, budgets := time.Now(), &s.manager.sending
	if wait := budgets.debt(limit, now); wait > 0 {
		if !f.held {
			f.held, s.held = true, append(s.held, f)
		}
		s.alarm.set(now, wait, func() { s.spawn(s.lookAgain) })
		return
	}
	before := b.message.Len()
	b.add(f, min(maxBytes, burst(limit)), false)
	budgets.spend(limit, b.message.Len()-before, now)
}

// waitsFor is newer than feed.inSync, which dates from the follower's last fetch.
func (l *Leader) waitsFor(follower int32) bool {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.tracker.InMaximalISR(follower)
}

func (s *replicaFetchSession) lookAgain() {
	s.stale.Store(true)
	s.offer()
}

// releaseHeld is for the holder of s.mu.
func (s *replicaFetchSession) releaseHeld() {
	for _, f := range s.held {
		f.held = false
		f.cursor.queue()
	}
	s.held = nil
}
