package throttle

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Buckets has one token bucket for each rate, shared by all partitions with that rate. A batch
// cannot be cut to fit, so bytes are charged after they have been transferred, and the bucket may go
// into debt. The zero value is ready, and it is safe for concurrent use.
type Buckets struct {
	mu     sync.Mutex
	byRate map[int64]*rate.Limiter
}

// Burst is the size of the bucket for a rate: a tenth of a second's worth, but at least 4 KiB, so
// that charging for a large batch takes few steps.
func Burst(limit int64) int { return int(min(max(limit/10, 4<<10), 1<<30)) }

// Delay is how long transfers at a rate must wait until its debt is paid off.
func (b *Buckets) Delay(limit int64, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	seconds := -b.bucket(limit, now).TokensAt(now) / float64(limit)
	return time.Duration(min(max(seconds, 0), time.Hour.Seconds()) * float64(time.Second))
}

// Charge records bytes that have been transferred at a rate.
func (b *Buckets) Charge(limit int64, bytes int, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for bucket := b.bucket(limit, now); bytes > 0; bytes -= bucket.Burst() {
		bucket.ReserveN(now, min(bytes, bucket.Burst()))
	}
}

// bucket finds or makes the bucket for a rate. The caller holds b.mu.
func (b *Buckets) bucket(limit int64, now time.Time) *rate.Limiter {
	if b.byRate[limit] == nil {
		// A full bucket is no different from a new one, so dropping those bounds the map.
		maps.DeleteFunc(b.byRate, func(_ int64, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
		if b.byRate == nil {
			b.byRate = map[int64]*rate.Limiter{}
		}
		b.byRate[limit] = rate.NewLimiter(rate.Limit(limit), Burst(limit))
	}
	return b.byRate[limit]
}

// Timer fires at the earliest of the times that it has been set for. It ends a connection's wait
// for a bucket. The zero value is ready, and it is not safe for concurrent use.
type Timer struct {
	timer *time.Timer
	at    time.Time
}

// Set has fire called after delay, unless the Timer is already due sooner. Every call must pass a
// function that does the same.
func (t *Timer) Set(now time.Time, delay time.Duration, fire func()) {
	at := now.Add(delay)
	switch {
	case t.timer == nil:
		t.timer, t.at = time.AfterFunc(delay, fire), at
	case !t.at.After(now) || at.Before(t.at):
		t.timer.Reset(delay)
		t.at = at
	}
}

// Stop cancels the Timer for good.
func (t *Timer) Stop() {
	if t.timer != nil {
		t.timer.Stop()
	}
}
