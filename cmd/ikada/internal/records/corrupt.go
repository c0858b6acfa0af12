package records

import (
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// corruptWait is how long a partition must keep answering CORRUPT_MESSAGE at one offset. A leader that
// has a sound follower gives that answer only until the follower has taken over. The wait also lets a
// leader that sends a corrupt batch notice that it is asked for it again, and check it.
const corruptWait = 1500 * time.Millisecond

// corruptPartitions finds the partitions that cannot be read any further.
type corruptPartitions struct {
	// suspects holds where and when each partition began to answer CORRUPT_MESSAGE.
	suspects map[operations.Partition]corruptAnswer
	// stopped holds the offset of each partition that the reader has given up on.
	stopped map[operations.Partition]int64
}

type corruptAnswer struct {
	offset int64
	since  time.Time
}

func newCorruptPartitions() corruptPartitions {
	return corruptPartitions{map[operations.Partition]corruptAnswer{}, map[operations.Partition]int64{}}
}

// note takes a CORRUPT_MESSAGE for a partition that has been read up to offset, and reports whether the
// reader should give up on it.
func (c corruptPartitions) note(partition operations.Partition, offset int64, now time.Time) bool {
	first, suspected := c.suspects[partition]
	if !suspected || first.offset != offset {
		c.suspects[partition] = corruptAnswer{offset, now}
		return false
	}
	return now.Sub(first.since) >= corruptWait
}

// err names each partition that the reader has given up on. It is nil if there is none.
func (c corruptPartitions) err() error {
	var errs []error
	for _, partition := range slices.SortedFunc(maps.Keys(c.stopped), operations.Partition.Compare) {
		errs = append(errs, admin.CorruptError(partition.Topic, partition.Index, c.stopped[partition]))
	}
	return output.FirstErrors(errs)
}
