package records

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

const (
	// retryInterval is the pause between two attempts to locate a partition.
	retryInterval = 250 * time.Millisecond
	// offlineWait is how long a partition may be unreadable before the user is told. An election takes less.
	offlineWait = 2 * time.Second
)

// finding is what a watcher has found out. One of its fields is set.
type finding struct {
	// late has the outcome for the partitions that could not be located at first.
	late *located
	// ends has the partitions' ends once the time of --until has come.
	ends *located
	// warning names partitions that cannot be read, or that can again.
	warning error
}

// watcher looks after the partitions that give no records, beside the reader, which a busy partition may keep from
// ever noticing them. The Kafka client itself waits for a leader in silence.
type watcher struct {
	cluster  *client.Client
	interval interval
	all      []operations.Partition
	// unlocated has the reason for each partition that has no span yet.
	unlocated map[operations.Partition]error
	// withoutEnd lists the partitions whose ends are to be found at the time of --until.
	withoutEnd []operations.Partition
	// unreadable has since when each partition has been so, and reported has those that the user has been told of.
	unreadable map[operations.Partition]time.Time
	reported   map[operations.Partition]bool
}

func newWatcher(c *client.Client, i interval, first located) *watcher {
	w := &watcher{
		cluster: c, interval: i, all: slices.Concat(slices.Collect(maps.Keys(first.spans)), slices.Collect(maps.Keys(first.failures))),
		unlocated: first.failures, unreadable: map[operations.Partition]time.Time{}, reported: map[operations.Partition]bool{},
	}
	if _, given := i.until.AsMillis(); given && i.follow {
		w.withoutEnd = w.all
	}
	return w
}

// run sends its findings until ctx ends.
func (w *watcher) run(ctx context.Context, to chan<- finding) {
	send := func(f finding) {
		select {
		case to <- f:
		case <-ctx.Done():
		}
	}
	for notify.Sleep(ctx, w.pause(), nil) {
		if len(w.unlocated) > 0 {
			result := locate(ctx, w.cluster, w.interval, slices.Collect(maps.Keys(w.unlocated)), w.cluster.Timeout)
			w.unlocated = result.failures
			send(finding{late: &result})
		}
		if millis, _ := w.interval.until.AsMillis(); len(w.withoutEnd) > 0 && time.Now().UnixMilli() >= millis {
			send(finding{ends: w.findEnds(ctx)})
		}
		if warning := w.check(ctx); warning != nil && ctx.Err() == nil {
			send(finding{warning: warning})
		}
	}
}

func (w *watcher) pause() time.Duration {
	if len(w.unlocated) > 0 {
		return retryInterval
	}
	return offlineWait
}

// findEnds ends each partition where it ends now, since one that gets no more records would be followed for ever.
func (w *watcher) findEnds(ctx context.Context) *located {
	result := locate(ctx, w.cluster, interval{until: w.interval.until, committed: w.interval.committed}, w.withoutEnd, w.cluster.Timeout)
	// The reader has no span to end yet for a partition that is unlocated.
	w.withoutEnd = slices.DeleteFunc(slices.Clone(w.withoutEnd), func(p operations.Partition) bool { return result.failures[p] == nil && w.unlocated[p] == nil })
	return &result
}

// check returns a warning for the partitions that have been unreadable for a while, and for those that are no longer.
func (w *watcher) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.cluster.Timeout)
	defer cancel()
	_, failures := findLeaders(ctx, w.cluster, w.all)
	maps.Copy(failures, w.unlocated)
	var warnings []error
	for _, p := range slices.SortedFunc(maps.Keys(w.unreadable), operations.Partition.Compare) {
		switch {
		case failures[p] == nil && w.reported[p]:
			warnings = append(warnings, fmt.Errorf("%s can be read again", p))
			fallthrough
		case failures[p] == nil:
			delete(w.unreadable, p)
			delete(w.reported, p)
		case !w.reported[p] && time.Since(w.unreadable[p]) >= offlineWait:
			w.reported[p], warnings = true, append(warnings, fmt.Errorf("waiting for %s: %w", p, failures[p]))
		}
	}
	for p := range failures {
		if _, known := w.unreadable[p]; !known {
			w.unreadable[p] = time.Now()
		}
	}
	return output.FirstErrors(warnings)
}
