package fetcher

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// A follower throttles itself by leaving partitions out of its fetches. Each fetch names at most one
// throttled partition, so the rate is exceeded by at most one partition's response.

// chargeThrottle counts a response against the partition's rate, if it has one.
func (p *Partition) chargeThrottle(response *stream.PartitionResponse) {
	if rate := p.replica.FetchRate(); rate != config.Unthrottled {
		p.fetcher.manager.buckets.Charge(rate, int(response.PayloadSize), time.Now())
		p.caughtUp = p.replica.Log().LogEndOffset() >= response.HighWatermark
	}
}

// holdIfThrottled queues a partition that must wait for its throttle, and reports whether it must.
// One that has caught up need not, because its next fetch is what brings it into the ISR.
func (c *conn) holdIfThrottled(p *Partition) bool {
	if p.caughtUp || p.replica.FetchRate() == config.Unthrottled {
		delete(c.isThrottled, p)
		return false
	}
	if !c.isThrottled[p] {
		c.isThrottled[p], c.throttled = true, append(c.throttled, p)
	}
	return true
}

// chooseOneThrottled adds to the fetch the first queued partition whose rate allows it, and arranges
// another fetch for the rest. The caller holds fetcher.mu.
func (c *conn) chooseOneThrottled() {
	if len(c.throttled) == 0 {
		return
	}
	now, found, soonest := time.Now(), false, time.Hour
	delays := map[int64]time.Duration{}
	c.throttled = slices.DeleteFunc(c.throttled, func(p *Partition) bool {
		rate := p.replica.FetchRate()
		if _, known := delays[rate]; !known {
			delays[rate] = c.fetcher.manager.buckets.Delay(rate, now)
		}
		switch {
		case !c.isThrottled[p] || c.fetcher.partitions[p.key] != p:
		case !found && delays[rate] == 0:
			found, c.chosen = true, append(c.chosen, chosenPartition{p.key, p})
		default:
			soonest = min(soonest, delays[rate])
			return false
		}
		delete(c.isThrottled, p)
		return true
	})
	if len(c.throttled) > 0 {
		c.throttleTimer.Set(now, soonest, func() { notify.Poke(c.fetcher.interrupt) })
	}
}
