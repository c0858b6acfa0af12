package replication

import (
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// throttle limits one partition's replicas on this broker while they catch up, in bytes per
// second. A rate of config.Unthrottled is no limit.
type throttle struct {
	// sending is for any follower that is not in sync, and moving for those in adding as well.
	sending, moving int64
	adding          []int32
	// receiving is for this broker's own replica, and is no limit while that is in sync.
	receiving int64
}

// topicThrottle gives nil for a partition without limits.
type topicThrottle func(*metadata.Partition) *throttle

func (m *ReplicaManager) topicThrottle(settings *config.Settings, overrides map[string]string) topicThrottle {
	self := m.self.Broker
	listed := func(list config.ThrottleList, key config.Key[int64]) func(int32) int64 {
		limit := key.Get(settings)
		if limit == config.Unthrottled {
			return func(int32) int64 { return limit }
		}
		has := list.On(overrides, self)
		return func(partition int32) int64 {
			if has(partition) {
				return limit
			}
			return config.Unthrottled
		}
	}
	sending := listed(config.LeaderThrottledReplicas, config.LeaderThrottleRate)
	receiving := listed(config.FollowerThrottledReplicas, config.FollowerThrottleRate)
	return func(p *metadata.Partition) *throttle {
		t := throttle{sending: sending(p.Key.Partition), moving: config.Unthrottled, receiving: receiving(p.Key.Partition)}
		if p.Reassignment != nil && p.Reassignment.Throttle > 0 {
			t.moving, t.adding = p.Reassignment.Throttle, p.Reassignment.Adding
		}
		if slices.Contains(p.ISR, self) {
			t.receiving = config.Unthrottled
		} else if slices.Contains(t.adding, self) {
			t.receiving = min(t.receiving, t.moving)
		}
		if min(t.sending, t.moving, t.receiving) == config.Unthrottled {
			return nil
		}
		return &t
	}
}

func (t *throttle) sendRate(follower int32) int64 {
	switch {
	case t == nil:
		return config.Unthrottled
	case slices.Contains(t.adding, follower):
		return min(t.sending, t.moving)
	}
	return t.sending
}

func (t *throttle) receiveRate() int64 {
	if t == nil {
		return config.Unthrottled
	}
	return t.receiving
}

// setThrottle has a follower that waits under the old rate look again. Sessions do so after every
// change of metadata. The caller holds Manager.roles.
func (r *Partition) setThrottle(t *throttle) {
	if r.throttle.Swap(t).receiveRate() == t.receiveRate() || r.follower == nil {
		return
	}
	f := r.follower.fetcher
	f.mu.Lock()
	f.moved[r.key] = struct{}{}
	f.mu.Unlock()
	notify.Poke(f.changed)
}

// budgets has one token bucket for each rate, shared by all that is held to it. Bytes are paid for
// after they have gone, since a batch cannot be cut to fit, and then nothing goes until the debt is paid.
type budgets struct {
	mu     sync.Mutex
	byRate map[int64]*rate.Limiter
}

// burst is a tenth of a second's worth, but enough for paying for a large batch to take few steps.
func burst(limit int64) int { return int(min(max(limit/10, 4<<10), 1<<30)) }

// bucket is for the holder of b.mu.
func (b *budgets) bucket(limit int64, now time.Time) *rate.Limiter {
	if b.byRate[limit] == nil {
		// A full bucket is as good as a new one.
		maps.DeleteFunc(b.byRate, func(_ int64, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
		if b.byRate == nil {
			b.byRate = map[int64]*rate.Limiter{}
		}
		b.byRate[limit] = rate.NewLimiter(rate.Limit(limit), burst(limit))
	}
	return b.byRate[limit]
}

// debt is how long nothing may go at a rate.
func (b *budgets) debt(limit int64, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	seconds := -b.bucket(limit, now).TokensAt(now) / float64(limit)
	return time.Duration(min(max(seconds, 0), time.Hour.Seconds()) * float64(time.Second))
}

func (b *budgets) spend(limit int64, bytes int, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bucket := b.bucket(limit, now); bytes > 0; bytes -= bucket.Burst() {
		bucket.ReserveN(now, min(bytes, bucket.Burst()))
	}
}

// alarm rings at the earliest time that it has been set for. Its owner serialises the calls.
type alarm struct {
	timer *time.Timer
	at    time.Time
}

func (a *alarm) set(now time.Time, wait time.Duration, ring func()) {
	at := now.Add(wait)
	switch {
	case a.timer == nil:
		a.timer, a.at = time.AfterFunc(wait, ring), at
	case !a.at.After(now) || at.Before(a.at):
		a.timer.Reset(wait)
		a.at = at
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
