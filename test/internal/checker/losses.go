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
