package checker

import (
	"maps"
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// view checks what a read_committed consumer gets from one replica in the end.
func (c *Checker) view(e history.Event) {
	p := c.partition(history.PartitionID{Partition: e.Partition, TopicID: e.Name})
	if !slices.Contains(p.Replicas, e.Broker) || slices.Contains(p.viewed, e.Broker) {
		c.report.add(Misplaced, "broker %d keeps a log of %s that is not its replica; the replicas are %v", e.Broker, p.ID, p.Replicas)
		return
	}
	c.report.Counts["read_committed views compared"]++
	p.viewed = append(p.viewed, e.Broker)
	p.committed.index()
	if e.Offset != p.committed.end() {
		c.report.add(ViewDiffers, "the last stable offset of %s is %d on broker %d, but its committed records end at %d", p.ID, e.Offset, e.Broker, p.committed.end())
		return
	}
	got := map[int64]history.Entry{}
	for _, entry := range e.Entries {
		got[entry.Offset] = entry
		if want := p.committed.records[entry.Offset]; want != nil && (want.Entry != entry || !want.visible && want.Offset >= p.committed.unknownBelow) {
			c.report.add(ViewDiffers, "broker %d shows %+v of %s, where %+v is committed", e.Broker, entry, p.ID, *want)
			return
		}
	}
	var start int64
	if r := p.replicas[e.Broker]; r != nil {
		start = min(c.owedFrom(p, r.log), p.committed.end())
	}
	for _, want := range p.committed.records[start:] {
		if want == nil || !want.visible || p.Compacted && p.committed.compactable(want) {
			continue
		}
		if _, shown := got[want.Offset]; !shown {
			c.report.add(ViewDiffers, "broker %d does not show %+v of %s", e.Broker, want.Entry, p.ID)
			return
		}
	}
	if p.Compacted {
		c.checkDeletedKeys(p, e)
	}
}

// checkDeletedKeys checks that a view does not end with an old value of a key whose tombstone has been compacted away.
func (c *Checker) checkDeletedKeys(p *partition, e history.Event) {
	last := map[uint64]history.Entry{}
	for _, entry := range e.Entries {
		last[entry.Key] = entry
	}
	for _, key := range slices.Sorted(maps.Keys(last)) {
		latest := p.committed.latest[key]
		if entry := last[key]; !entry.Tombstone && entry.Offset < latest && latest >= p.committed.lostBelow {
			c.report.add(ViewDiffers, "broker %d ends with %+v of %s, though offset %d has replaced it", e.Broker, entry, p.ID, latest)
			return
		}
	}
}

// checkViewed checks that each replica has given its view.
func (c *Checker) checkViewed() {
	for _, p := range c.inOrder {
		for _, broker := range p.Replicas {
			if !slices.Contains(p.viewed, broker) {
				c.report.add(Misplaced, "broker %d has no log of %s, though the replicas are %v", broker, p.ID, p.Replicas)
			}
		}
	}
}
