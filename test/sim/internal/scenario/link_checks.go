//go:build sim

package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// inherit makes a mirror owe all that its source does.
func (s *site) inherit(source *site) {
	maps.Copy(s.owed, source.owed)
	s.trimmedTo = max(s.trimmedTo, source.trimmedTo)
}

// eachPartition waits until check passes for every partition. Records that are lost do not come back, so the wait hides none.
func (s *site) eachPartition(violation string, check func(history.Partition) error) {
	for _, name := range linkedPartitions {
		s.Await(violation, world.HealWithin, func() string { return describe(check(name)) })
	}
}

// requireKept requires every replica to show a read_committed consumer all that the cluster owes, and to keep none waiting.
func (s *site) requireKept() {
	s.eachPartition("a cluster does not show what it owes", func(name history.Partition) error {
		replicas, err := s.Contents(name)
		for _, replica := range replicas {
			if err := s.checkKept(name, replica); err != nil {
				return fmt.Errorf("%s on broker %d: %w", name, replica.Broker, err)
			}
		}
		return err
	})
}

func (s *site) checkKept(name history.Partition, replica world.Contents) error {
	if replica.Start > 0 && name.Topic != compactedTopic && (name.Topic != trimmedTopic || !s.link.expires && replica.Start > s.trimmedTo) {
		return fmt.Errorf("nobody has deleted the records below %d", replica.Start)
	}
	shown, latest := map[int64]string{}, map[string]int64{}
	for _, r := range replica.Records {
		if !r.Visible {
			continue
		}
		if w := s.link.writes[r.Name]; w.aborted != nil && *w.aborted || w.offset >= 0 && w.offset != r.Offset {
			return fmt.Errorf("offset %d shows %v, which is aborted or belongs elsewhere", r.Offset, w)
		}
		shown[r.Offset], latest[r.Key] = r.Name, r.Offset
	}
	for _, w := range slices.SortedFunc(maps.Values(s.owed), func(a, b *linkedWrite) int { return cmp.Compare(a.offset, b.offset) }) {
		last, hasKey := latest[w.key]
		switch {
		case w.partition != name || shown[w.offset] == w.name || name.Topic == trimmedTopic && w.offset < replica.Start:
		case name.Topic != compactedTopic || shown[w.offset] != "":
			return fmt.Errorf("%v is missing", w)
		case hasKey && last < w.offset:
			return fmt.Errorf("the value at offset %d outlives %v", last, w)
		case !hasKey && !s.link.mayBeDeleted(w):
			return fmt.Errorf("%v is missing, and its key has no later record", w)
		}
	}
	return nil
}

// mayBeDeleted reports whether a write is a tombstone, or one may have followed it.
func (l *linked) mayBeDeleted(w *linkedWrite) bool {
	for _, other := range l.writes {
		if other.tombstone && other.key == w.key && (other.aborted == nil || !*other.aborted) && (other.offset < 0 || other.offset >= w.offset) {
			return true
		}
	}
	return false
}

// requireSameRecords requires every replica of the mirror to hold what the source's leader does.
func (l *linked) requireSameRecords() {
	l.mirror.eachPartition("a mirror differs from its source", func(name history.Partition) error {
		theirs, err := l.source.Contents(name)
		if err != nil {
			return fmt.Errorf("at the source, %w", err)
		}
		ours, err := l.mirror.Contents(name)
		for _, replica := range ours {
			// After a promotion, a transaction from before the reversal may time out, and leave its marker.
			if state := l.mirror.stateOf(name); state.State == metadata.MirrorEnded &&
				!slices.ContainsFunc(replica.Records, func(r world.Stored) bool { return r.Offset >= state.StopOffset && !r.Marker }) {
				replica.End = min(replica.End, state.StopOffset)
			}
			if err := compareContents(theirs[0], replica, name.Topic == compactedTopic); err != nil {
				return fmt.Errorf("%s on broker %d: %w", name, replica.Broker, err)
			}
		}
		return err
	})
}

// compareContents allows for each cluster compacting in its own time.
func compareContents(source, mirror world.Contents, compacted bool) error {
	if mirror.End != source.End || mirror.Start > source.Start && !compacted {
		return fmt.Errorf("it runs from %d to %d, and the source from %d to %d", mirror.Start, mirror.End, source.Start, source.End)
	}
	copied := map[int64]world.Stored{}
	for _, r := range mirror.Records {
		copied[r.Offset] = r
	}
	for _, r := range source.Records {
		if ours, has := copied[r.Offset]; ours != r && (has || !compacted) {
			return fmt.Errorf("it has %+v, and the source %+v", ours, r)
		}
	}
	if !compacted {
		return nil
	}
	theirs, ours := latestValues(source), latestValues(mirror)
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(theirs)), slices.Sorted(maps.Keys(ours))) {
		if theirs[key] != ours[key] {
			return fmt.Errorf("the key %s has %+v, and at the source %+v", key, ours[key], theirs[key])
		}
	}
	return nil
}

func latestValues(replica world.Contents) map[string]world.Stored {
	latest := map[string]world.Stored{}
	for _, r := range replica.Records {
		switch {
		case !r.Visible:
		case r.Tombstone:
			delete(latest, r.Key)
		default:
			latest[r.Key] = r
		}
	}
	return latest
}
