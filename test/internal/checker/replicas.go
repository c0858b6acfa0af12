package checker

import (
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// replica checks a replica's stored entries for gaps, and compares them with the partition's first replica.
func (c *Checker) replica(e history.Event) {
	c.report.Counts["replicas compared"]++
	l, cleanup := c.log(e.Partition), c.cleanup[e.Partition.Topic]
	if missing, found := firstGap(e, cleanup, l.givenUp, c.storedBelow(e.Partition)); found {
		c.report.add(ReplicasDiffer, "broker %d lacks offset %d of %s", e.Broker, missing, e.Partition)
	}
	if l.first == nil {
		l.first = &e
		return
	}
	difference := compareOffsets(l.first.Entries, e.Entries, cleanup == history.Compact)
	if difference == "" && cleanup == history.Compact {
		difference = compareTables(l.first.Entries, e.Entries)
	}
	if difference != "" {
		c.report.add(ReplicasDiffer, "%s on brokers %d and %d: %s", e.Partition, l.first.Broker, e.Broker, difference)
	}
}

// storedBelow returns StoredBelow of the latest partition with a name.
func (c *Checker) storedBelow(name history.Partition) (offset int64) {
	for _, p := range c.inOrder {
		if p.ID.Partition == name {
			offset = p.StoredBelow
		}
	}
	return offset
}

// firstGap finds a missing offset below the high watermark that retention, tiering, compaction or a repair cannot explain.
func firstGap(replica history.Event, cleanup history.Cleanup, givenUp []int64, storedBelow int64) (offset int64, found bool) {
	if cleanup == history.Compact {
		return 0, false
	}
	if offset = storedBelow; len(replica.Entries) > 0 && (cleanup == history.Expire || replica.Entries[0].Offset < offset) {
		offset = replica.Entries[0].Offset
	}
	reaches := func(next int64) bool {
		for offset < next && slices.Contains(givenUp, offset) {
			offset++
		}
		return offset == next
	}
	for _, entry := range replica.Entries {
		if !reaches(entry.Offset) {
			return offset, true
		}
		offset++
	}
	found = !reaches(replica.Offset)
	return offset, found
}

// compareOffsets describes the first offset at which both replicas hold an entry and the entries differ. It
// returns "" if there is none.
func compareOffsets(a, b []history.Entry, compacted bool) string {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0].Offset < b[0].Offset:
			a = a[1:]
		case a[0].Offset > b[0].Offset:
			b = b[1:]
		case a[0] != b[0] && (!compacted || !isMovedMarker(a[0], b[0]) && !isMovedMarker(b[0], a[0])):
			return fmt.Sprintf("offset %d holds %+v and %+v", a[0].Offset, a[0], b[0])
		default:
			a, b = a[1:], b[1:]
		}
	}
	return ""
}

// compareTables compares the latest value of each key, which compaction preserves however far it has come on
// each replica. It returns "" if they agree.
func compareTables(a, b []history.Entry) string {
	tables := [2]map[uint64]int64{table(a), table(b)}
	for side, one := range tables {
		for key, offset := range one {
			if other, present := tables[1-side][key]; !present || other != offset {
				return fmt.Sprintf("only the %s has offset %d as the value of its key", [2]string{"first", "second"}[side], offset)
			}
		}
	}
	return ""
}

// table returns the offset of each key's latest committed value.
func table(entries []history.Entry) map[uint64]int64 {
	latest := map[uint64]int64{}
	for _, entry := range entries {
		switch {
		case entry.Hidden:
		case entry.Tombstone:
			delete(latest, entry.Key)
		default:
			latest[entry.Key] = entry.Offset
		}
	}
	return latest
}
