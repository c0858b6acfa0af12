package checker

import (
	"maps"
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// revoke tells the checks of the clients that a partition has been allowed to lose its records from an offset on,
// in a leader epoch. The writes there become revocable, as after an outage, and so do those whose offsets are not
// known yet. With losing, an earlier leader still takes writes, and those are revocable too.
func (c *Checker) revoke(partition history.Partition, from int64, epoch int32, losing bool) {
	for _, w := range c.sent {
		if w.partition() == partition && (w.offset == nowhere || w.offset >= from) {
			w.revocable = true
		}
	}
	l := c.log(partition)
	l.lossy, l.losing, l.lostFrom, l.lostInEpoch, l.committed = true, losing, from, epoch, min(l.committed, from)
	l.spans = slices.DeleteFunc(l.spans, func(s span) bool { return s.to > from })
	maps.DeleteFunc(l.at, func(offset int64, _ *write) bool { return offset >= from })
	clear(l.recovered)
	for _, ends := range l.ends {
		for epoch, end := range ends {
			ends[epoch] = min(end, from)
		}
	}
}

// ForbidLossExcept allows no loss in any other topic. The excuses of checkElectable rest on what the brokers say of a topic's
// settings, and this rests on what the caller has done.
func (c *Checker) ForbidLossExcept(topics []string) {
	c.mayLose = func(topic string) bool { return slices.Contains(topics, topic) }
}

// allowLoss removes the committed records from an offset on, which may be their end.
func (c *Checker) allowLoss(p *partition, from int64, count string) {
	p.voidBelow = p.Epoch
	if lost := p.committed.end() - from; lost > 0 {
		if c.mayLose != nil && !c.mayLose(p.ID.Topic) {
			c.report.add(Lost, "%s has lost offsets %d to %d, as %s, though the faults were within its guarantees", p.ID, from, p.committed.end()-1, count)
		}
		c.report.Counts[count] += int(lost)
		p.committed.cut(from)
	} else if !p.hasVoidLeader() {
		return
	}
	p.compareAgainFrom(from)
	c.revoke(p.ID.Partition, from, p.Epoch, p.hasVoidLeader())
}
