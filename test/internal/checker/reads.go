package checker

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// A span is a range of offsets that a reader skipped. That is correct only if they hold no record for it.
type span struct {
	client   string
	from, to int64 // to is excluded
}

func (c *Checker) seek(e history.Event) {
	if e.Partition == (history.Partition{}) {
		delete(c.positions, e.Client)
		return
	}
	c.positionsOf(e.Client)[e.Partition] = e.Offset
}

func (c *Checker) positionsOf(client string) map[history.Partition]int64 {
	if c.positions[client] == nil {
		c.positions[client] = map[history.Partition]int64{}
	}
	return c.positions[client]
}

func (c *Checker) read(e history.Event) {
	client := e.Client
	if e.Group != "" {
		client = "" // a member's progress is its commits
	}
	c.succeed(client, "records read", len(e.Records), perRecord)
	l, positions := c.log(e.Partition), c.positionsOf(e.Client)
	for _, r := range e.Records {
		switch next, known := positions[e.Partition]; {
		case c.mayNoticeLoss(e.Client, e.Partition):
		case known && r.Offset < next:
			c.report.add(Reordered, "%s was at %d of %s and got %s at %d", e.Client, next, e.Partition, r.Value, r.Offset)
		case known && r.Offset > next:
			l.spans = append(l.spans, span{e.Client, next, r.Offset})
		}
		positions[e.Partition] = r.Offset + 1
		w := c.place(e.Partition, r)
		if w == nil {
			continue
		}
		c.noteRecovery(e.Client, w)
		if !e.Uncommitted {
			c.show(w, e.Client)
		}
		if e.Group != "" {
			w.readBy |= c.groupBit(e.Group)
		}
	}
}

func (c *Checker) finalRead(e history.Event) {
	c.report.Counts["records in the final logs"] += len(e.Records)
	l := c.log(e.Partition)
	for _, r := range e.Records {
		if n := len(l.final); n > 0 && r.Offset <= l.final[n-1].offset {
			c.report.add(Reordered, "the final read of %s got %d after %d", e.Partition, r.Offset, l.final[n-1].offset)
			continue
		}
		if w := c.place(e.Partition, r); w != nil {
			c.show(w, "the final read")
			w.final = true
			run := len(l.lastRun)
			if run > 0 && r.Offset > l.lastRun[run-1].offset+1 {
				run = 0
			}
			l.final = append(l.final, placed{r.Offset, w})
			l.lastRun = l.final[len(l.final)-run-1:]
		}
	}
}

// checkSpans reports a reader that skipped a record which is still in the final log.
func (c *Checker) checkSpans(partition history.Partition, l *log) {
	due := c.onEveryReplica(partition, l.final)
	for _, s := range l.spans {
		i, _ := slices.BinarySearchFunc(due, s.from, func(p placed, offset int64) int { return cmp.Compare(p.offset, offset) })
		if i < len(due) && due[i].offset < s.to {
			c.report.add(Skipped, "%s went from %d to %d of %s, past %s", s.client, s.from, s.to, partition, due[i].value)
		}
	}
}

// onEveryReplica returns the records of a final log that every leader must have had. It leaves out those that
// retention or compaction may have removed on an earlier leader.
func (c *Checker) onEveryReplica(partition history.Partition, final []placed) []placed {
	switch c.cleanup[partition.Topic] {
	case history.Keep:
		return final
	case history.Compact:
		latest := map[string]int64{}
		for _, p := range final {
			latest[p.key] = p.offset
		}
		return slices.DeleteFunc(slices.Clone(final), func(p placed) bool { return p.tombstone || p.offset < latest[p.key] })
	default:
		return nil
	}
}

// logEnd checks that a listed end offset has not gone backwards. It is compared only with those of the same or
// an earlier leader epoch, since a deposed leader may still answer.
func (c *Checker) logEnd(e history.Event) {
	c.succeed(e.Client, "log ends listed", 1, perRecord)
	if c.exposed(e.Partition) || e.Epoch < c.log(e.Partition).lostInEpoch {
		return
	}
	l := c.log(e.Partition)
	l.committed = max(l.committed, e.Offset)
	ends := l.ends[e.Uncommitted]
	for epoch, end := range ends {
		if epoch <= e.Epoch && end > e.Offset {
			c.report.add(LogBackwards, "%s ended at %d in epoch %d, then at %d in epoch %d (read_uncommitted: %t)",
				e.Partition, end, epoch, e.Offset, e.Epoch, e.Uncommitted)
			break
		}
	}
	ends[e.Epoch] = max(ends[e.Epoch], e.Offset)
}

// checkFinalEnd checks that the final high watermark is not below any end offset that was listed.
func (c *Checker) checkFinalEnd(partition history.Partition, l *log) {
	for _, ends := range l.ends {
		for epoch, end := range ends {
			if l.first != nil && end > l.first.Offset {
				c.report.add(LogBackwards, "%s ended at %d in epoch %d, and finally at %d", partition, end, epoch, l.first.Offset)
			}
		}
	}
}
