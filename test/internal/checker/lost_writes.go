package checker

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// giveUp handles a GivenUp event. It excuses no record that is committed already, so checkLosses reports that one
// unless a cleanup or an allowed loss explains it too.
func (c *Checker) giveUp(e history.Event) {
	l := c.log(e.Partition)
	l.givenUp = append(l.givenUp, e.Offset)
	if e.Offset < l.committed || slices.ContainsFunc(c.inOrder, func(p *partition) bool {
		return p.ID.Partition == e.Partition && e.Offset < p.committed.end()
	}) {
		c.report.Counts["offsets given up after they were committed"]++
		return
	}
	l.abandoned[e.Offset] = len(c.sent)
}

// checkLosses reports each promised write that is missing from the final logs, unless retention or compaction
// explains it.
func (c *Checker) checkLosses() {
	replacements := c.replacements()
	newest := map[key]*write{} // of the final logs
	for _, w := range c.sent {
		if k := (key{w.partition(), w.key}); w.final && w.key != "" && (newest[k] == nil || newest[k].offset < w.offset) {
			newest[k] = w
		}
	}
	for serial, w := range c.sent {
		l, k := c.log(w.partition()), key{w.partition(), w.key}
		if w.final || !w.promised() || len(l.final) == 0 {
			continue
		}
		// A producer that retries a batch after the operator has given it up is told that it has been written.
		if serial < l.abandoned[w.offset] && !w.shown {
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
			if replacements.mayReplace(w, serial) {
				continue
			}
		}
		c.report.add(Lost, "%s lost %s at %d (acknowledged: %t)", k.partition, w.value, w.offset, w.acknowledged)
	}
}
