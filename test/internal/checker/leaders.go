package checker

import (
	"cmp"
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// leadership is one leader epoch of a partition.
type leadership struct {
	history.Leader
	// compared is the offset below which the leader's log has been compared with the committed records.
	compared int64
}

// updateLeader checks that an epoch is led only once, and that its high watermark does not fall.
func (c *Checker) updateLeader(p *partition, state history.Leader) {
	l := p.leaders[state.Epoch]
	switch {
	case l == nil:
		c.report.Counts["leader epochs"]++
		l = &leadership{}
		p.leaders[state.Epoch], p.leading = l, append(p.leading, l)
	case state.Began || state.Process != l.Process:
		c.report.add(TwoLeaders, "epoch %d of %s is led by %v, and then by %v", state.Epoch, p.ID, l.Process, state.Process)
		return
	case state.HighWatermark < l.HighWatermark:
		c.report.add(WatermarkFell, "from %d to %d in epoch %d of %s, on %v", l.HighWatermark, state.HighWatermark, state.Epoch, p.ID, l.Process)
	}
	l.Leader = state
	slices.SortFunc(p.leading, func(a, b *leadership) int { return cmp.Compare(a.Epoch, b.Epoch) })
}

// checkLeaders commits the records below each leader's high watermark.
func (c *Checker) checkLeaders(p *partition) {
	for _, l := range p.leading {
		if l.Epoch == p.Epoch && l.Began {
			c.checkElectable(p) // The election may have lost records, whose offsets this leader uses again.
		}
		if s := p.logs[l.Process]; s != nil && l.Epoch >= p.voidBelow {
			c.commit(p, l, s)
		}
	}
	c.endLeaderships(p, func(l *leadership) bool { return l.Ended })
}

func (c *Checker) endLeaderships(p *partition, ended func(*leadership) bool) {
	hadVoidLeader := p.hasVoidLeader()
	p.leading = slices.DeleteFunc(p.leading, ended)
	if hadVoidLeader && !p.hasVoidLeader() {
		c.log(p.ID.Partition).losing = false
	}
}

func (p *partition) hasVoidLeader() bool {
	return len(p.leading) > 0 && p.leading[0].Epoch < p.voidBelow
}

// commit checks that no offset is committed with two different records.
func (c *Checker) commit(p *partition, l *leadership, s *storedLog) {
	for _, entry := range s.Entries[s.position(l.compared):s.position(max(l.compared, l.HighWatermark))] {
		switch {
		case entry.Offset >= p.committed.end() || p.committed.records[entry.Offset] == nil:
			c.report.Counts["records seen to be committed"]++
			if entry.Offset < p.committed.end() {
				p.compareAgainFrom(entry.Offset)
			}
			p.committed.add(entry, l.Epoch)
		case !p.matches(entry, p.committed.records[entry.Offset]):
			want := p.committed.records[entry.Offset]
			c.report.add(Conflict, "%v commits %+v in epoch %d of %s, where epoch %d committed %+v", l.Process, entry, l.Epoch, p.ID, want.epoch, want.Entry)
			return
		}
	}
	p.committed.extend(l.HighWatermark)
	l.compared = l.HighWatermark
}
