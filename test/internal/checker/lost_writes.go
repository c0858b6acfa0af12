package checker

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// checkLosses reports each promised write that is missing from the final logs, unless retention or compaction
// explains it.
func (c *Checker) checkLosses() {
	type key struct {
		partition history.Partition
		key       string
	}
	// A compacted record may give way to a later one that is still there or was allowed to be lost, or to a tombstone.
	replacedBelow := map[key]int64{}
	for _, w := range c.sent {
		if w.key == "" || !w.final && !w.tombstone && !w.revocable {
			continue
		}
		k, offset := key{w.partition(), w.key}, w.offset
		if w.tombstone {
			offset++ // compaction eventually removes the tombstone itself
		}
		if w.offset == nowhere {
			offset = 1 << 62 // it may have landed anywhere
		}
		replacedBelow[k] = max(replacedBelow[k], offset)
	}
	newest := map[key]*write{} // of the final logs
	for _, w := range c.sent {
		if k := (key{w.partition(), w.key}); w.final && w.key != "" && (newest[k] == nil || newest[k].offset < w.offset) {
			newest[k] = w
		}
	}
	for _, w := range c.sent {
		l, k := c.log(w.partition()), key{w.partition(), w.key}
		if w.final || !w.promised() || len(l.final) == 0 {
			continue
		}
		// A producer that retries a batch after the operator has given it up is told that it has been written.
		if slices.Contains(l.givenUp, w.offset) {
			continue
		}
		switch c.cleanup[k.partition.Topic] {
		case history.Expire:
			if kept := l.lastRun; w.offset < kept[0].offset && len(kept) >= c.retained[k.partition.Topic] {
				continue
			}
		case history.Compact:
			if kept := newest[k]; w.tombstone && kept != nil && !kept.revocable && kept.offset < w.offset && !kept.tombstone {
				c.report.add(Lost, "%s lost the tombstone %s at %d, and has %s for its key again", k.partition, w.value, w.offset, kept.value)
			}
			if w.offset < replacedBelow[k] {
				continue
			}
		}
		c.report.add(Lost, "%s lost %s at %d (acknowledged: %t)", k.partition, w.value, w.offset, w.acknowledged)
	}
}
