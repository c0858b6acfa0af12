package checker

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// A compacted record may give way to a later one that is still there or was allowed to be lost, or to a tombstone.

// key is a record's key in one partition.
type key struct {
	partition history.Partition
	key       string
}

// replacements has the writes to which others of their key may have given way.
type replacements struct {
	// below covers the writes whose offsets are certain, and doubtful has the others.
	below    map[key]int64
	doubtful map[key][]doubtfulWrite
}

// A doubtfulWrite has no known offset, or one that an allowed loss may have given to another record.
type doubtfulWrite struct {
	*write
	// serial is its index in Checker.sent.
	serial int
}

func (c *Checker) replacements() replacements {
	r := replacements{map[key]int64{}, map[key][]doubtfulWrite{}}
	for serial, w := range c.sent {
		switch k := (key{w.partition(), w.key}); {
		case w.key == "":
		case w.revocable || w.tombstone && w.offset == nowhere:
			r.doubtful[k] = append(r.doubtful[k], doubtfulWrite{w, serial})
		case w.tombstone:
			r.below[k] = max(r.below[k], w.offset+1) // Compaction eventually removes the tombstone itself.
		}
	}
	for partition, l := range c.logs {
		for _, p := range l.final {
			if k := (key{partition, p.key}); p.key != "" {
				r.below[k] = max(r.below[k], p.offset)
			}
		}
	}
	return r
}

// mayReplace reports whether compaction may have removed the write with a given index in Checker.sent.
func (r replacements) mayReplace(w *write, serial int) bool {
	k := key{w.partition(), w.key}
	return w.offset < r.below[k] || slices.ContainsFunc(r.doubtful[k], func(other doubtfulWrite) bool {
		// Once an idempotent producer's write is in the log, the broker refuses that producer's earlier ones.
		if other.stream == w.stream && other.serial < serial && !other.leaderAck && w.acknowledged {
			return false
		}
		return other.offset == nowhere || w.offset < other.offset
	})
}
