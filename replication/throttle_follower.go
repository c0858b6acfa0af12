package replication

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// A follower throttles itself by holding back positions. It names one throttled partition a fetch,
// so that it runs at most one partition's reply into debt.

// charge pays for an entry that has been taken.
func (f *follower) charge(entry *stream.PartitionResponse) {
	r := f.partition
	if limit := r.throttle.Load().receiveRate(); limit != config.Unthrottled {
		r.manager.receiving.spend(limit, int(entry.PayloadSize), time.Now())
		f.level = r.log.LogEndOffset() >= entry.HighWatermark
	}
}

// enqueue reports whether a role must wait its turn. One that is level does not: its position is
// what brings it into the ISR.
func (l *fetcherConn) enqueue(role *follower) bool {
	if role.level || role.partition.throttle.Load().receiveRate() == config.Unthrottled {
		delete(l.queued, role)
		return false
	}
	if l.queued == nil {
		l.queued = map[*follower]bool{}
	}
	if !l.queued[role] {
		l.queued[role], l.queue = true, append(l.queue, role)
	}
	return true
}

// nameNextThrottled names the first in the queue whose rate allows it, and arranges another fetch
// for the rest. The caller holds l.mu.
func (l *fetcherConn) nameNextThrottled() {
	if len(l.queue) == 0 {
		return
	}
	now, chosen, soonest := time.Now(), false, time.Hour
	debts := map[int64]time.Duration{}
	l.queue = slices.DeleteFunc(l.queue, func(role *follower) bool {
		limit := role.partition.throttle.Load().receiveRate()
		if _, known := debts[limit]; !known {
			debts[limit] = l.manager.receiving.debt(limit, now)
		}
		switch {
		case !l.queued[role] || l.followers[role.partition.key] != role:
		case !chosen && debts[limit] == 0:
			chosen, l.named = true, append(l.named, named{role.partition.key, role})
		default:
			soonest = min(soonest, debts[limit])
			return false
		}
		delete(l.queued, role)
		return true
	})
	if len(l.queue) > 0 {
		l.alarm.set(now, soonest, func() { notify.Poke(l.changed) })
	}
}
