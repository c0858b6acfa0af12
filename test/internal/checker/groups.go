package checker

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// A slot identifies a committed offset: that of one group for one partition.
type slot struct {
	group     string
	partition history.Partition
}

// A register is what is known about the committed offset in one slot.
type register struct {
	// current is the offset of the latest commit that succeeded.
	current int64
	// pending has every offset ever sent, with the number of its commits that may yet take effect.
	pending map[int64]int
}

// groupBit returns the group's bit in write.readBy.
func (c *Checker) groupBit(group string) uint64 {
	if !slices.Contains(c.groups, group) {
		c.groups = append(c.groups, group)
	}
	return 1 << slices.Index(c.groups, group)
}

// groupOffset handles an offset commit or fetch. A fetched offset must have been sent, and must not go
// backwards.
func (c *Checker) groupOffset(e history.Event) {
	r := c.commits[slot{e.Group, e.Partition}]
	if r == nil {
		r = &register{current: nowhere, pending: map[int64]int{nowhere: 0}}
		c.commits[slot{e.Group, e.Partition}] = r
	}
	switch e.Kind {
	case history.Storing:
		r.pending[e.Offset]++
	case history.Stored:
		c.succeed(e.Client, "offsets committed", 1, perCommit)
		r.pending[e.Offset]--
		r.current = e.Offset
	case history.Fetched:
		c.report.Counts["committed offsets fetched"]++
		switch pending, sent := r.pending[e.Offset]; {
		case !sent:
			c.report.add(Phantom, "%s has the offset %d for %s", e.Group, e.Offset, e.Partition)
		case e.Offset < r.current && pending == 0:
			c.report.add(GroupBackwards, "%s committed %d for %s, and %s then fetched %d", e.Group, r.current, e.Partition, e.Client, e.Offset)
		}
	}
}

// checkGroups checks each group against its final committed offsets. The group must have read every record
// below them. If it derives records, there must be exactly one output for each of those records, and none for
// any other.
func (c *Checker) checkGroups() {
	derives := map[string]bool{}
	for _, w := range c.sent {
		if w.input == nil || w.txn == nil {
			continue
		}
		derives[w.txn.group] = true
		if w.final {
			w.input.outputs++
		}
	}
	for s, resume := range c.resumes {
		bit := c.groupBit(s.group)
		for _, p := range c.log(s.partition).final {
			var want int32
			if p.offset < resume {
				want = 1
				c.checkAccepted(s, p)
			}
			if want == 1 && p.readBy&bit == 0 {
				c.report.add(Skipped, "%s committed %d of %s and never got %s at %d", s.group, resume, s.partition, p.value, p.offset)
			}
			if derives[s.group] && p.outputs != want {
				c.report.add(NotExactlyOnce, "%s committed %d of %s and has %d outputs for %s at %d", s.group, resume, s.partition, p.outputs, p.value, p.offset)
			}
		}
	}
}
