package share

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication"
)

const (
	// writeTimeout is how long a request waits for a write. It is enough for a coordinator to be replaced.
	writeTimeout    = 10 * time.Second
	maxWriteBackoff = 500 * time.Millisecond
	// These keep one write well within a coordinator's batch.
	maxWritePartitions, maxWriteRanges = 500, 100_000
)

var errNotStored = kafkaerr.New(kerr.CoordinatorNotAvailable, "the group's coordinator has not stored the share partition's state within %v", writeTimeout)

// nextWrite returns the number of the first write that has not begun.
func (g *shareGroup) nextWrite() int64 { return g.writes.Load() + 1 }

// markDirty includes a partition in a write that has not begun. The caller holds mu, and must wake the
// goroutine or call awaitStored.
func (g *shareGroup) markDirty(p *sharePartition) {
	if !p.isDirty {
		p.isDirty, g.dirty = true, append(g.dirty, p)
	}
}

// awaitStored waits until a partition has been stored by the write with the given number, or by a later
// one. The partition must be dirty or in such a write.
func (g *shareGroup) awaitStored(ctx context.Context, p *sharePartition, write int64) (result error) {
	err := notify.Until(ctx, g.written.Next, func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		if p.lastStored >= write {
			return true
		}
		notify.Poke(g.wake)
		result = p.dropped
		return result != nil
	})
	if err != nil {
		return errNotStored
	}
	return result
}

// write sends the state of dirty partitions to the coordinator, and reports whether there were any.
// After an error, they are dirty again.
func (g *shareGroup) write(ctx context.Context) (wrote bool, err error) {
	partitions, request := g.beginWrite()
	if len(partitions) == 0 {
		return false, nil
	}
	for i, p := range partitions {
		if update := &request.Updates[i]; update.IsClaim() {
			update.Progress.Next = initialOffset(p.leader, g.manager.settingsOf(g.id).AutoOffsetReset, time.Now())
		}
	}
	results, err := g.manager.updateState(ctx, request)
	for i := range results {
		if request.Updates[i].IsClaim() && results[i].Error == nil {
			results[i].Progress = withinLog(results[i], partitions[i].leader)
		}
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.written.Raise()
	if err != nil {
		for _, p := range partitions {
			g.retry(p)
		}
		return true, err
	}
	for i, p := range partitions {
		if result := results[i]; result.Error == nil {
			g.stored(p, request.Sequence, result)
		} else {
			g.drop(p, result.Error)
		}
	}
	return true, nil
}

// beginWrite takes the oldest dirty partitions, and returns the request that stores or claims them.
func (g *shareGroup) beginWrite() (partitions []*sharePartition, request group.ShareStateRequest) {
	g.mu.Lock()
	defer g.mu.Unlock()
	request = group.ShareStateRequest{Group: g.id, Sequence: g.writes.Add(1)}
	taken := 0
	for ranges := 0; taken < len(g.dirty) && len(partitions) < maxWritePartitions && ranges < maxWriteRanges; taken++ {
		p := g.dirty[taken]
		if p.isDirty = false; p.dropped != nil {
			continue
		}
		update := group.ShareStateUpdate{Partition: p.key, LeaderEpoch: p.leader.Epoch(), StateEpoch: p.stateEpoch}
		if p.records != nil {
			update.Progress = p.records.Progress()
		}
		p.lastBegun, ranges = request.Sequence, ranges+len(update.Progress.Ranges)
		partitions, request.Updates = append(partitions, p), append(request.Updates, update)
	}
	g.dirty = slices.Delete(g.dirty, 0, taken)
	return partitions, request
}

// retry has a partition written again, for as long as this broker leads it. A claim that nobody waits for is
// given up, or every group ID that was ever asked for would stay while its coordinator is away. The caller holds mu.
func (g *shareGroup) retry(p *sharePartition) {
	switch {
	case p.records == nil && g.users.Load() == 0:
		g.drop(p, errNotStored)
	case p.leader.IsCurrent():
		g.markDirty(p)
	default:
		g.drop(p, kerr.NotLeaderForPartition)
	}
}

// stored records that a write of a partition has succeeded. The caller holds mu.
func (g *shareGroup) stored(p *sharePartition, write int64, result group.ShareStateResult) {
	if p.lastStored = write; p.records == nil {
		p.records, p.stateEpoch = inflight.Restore(result.Progress), result.StateEpoch
	}
	if len(p.records.Archiving()) > 0 {
		g.startArchiving(p)
	}
}

// initialOffset returns where a group starts in a partition that it has no state for, or -1 if the
// leader cannot tell yet.
func initialOffset(leader *replication.Leader, reset config.OffsetReset, now time.Time) int64 {
	switch reset.Strategy {
	case config.ResetEarliest:
		return leader.LogStartOffset()
	case config.ResetByDuration:
		// The end is read first, so that a record which arrives during the search is not skipped.
		end := leader.HighWatermark()
		// A search in an object store is not waited for. It goes on, and a later call finds its result.
		noWait, cancel := context.WithCancel(context.Background())
		cancel()
		found, err := leader.AtTime(noWait, max(0, now.Add(-reset.Duration).UnixMilli()), replication.ReadUncommitted)
		if err != nil {
			return -1
		} else if found.Offset < 0 {
			return end
		}
		return found.Offset
	}
	latest, err := leader.Latest(replication.ReadUncommitted)
	if err != nil {
		return -1
	}
	return latest.Offset
}

// withinLog returns claimed progress without the offsets that an unclean election has taken from the log
// since it was stored. Their new records would otherwise count as delivered.
func withinLog(claimed group.ShareStateResult, leader *replication.Leader) inflight.Progress {
	if claimed.LeaderEpoch < leader.Epoch() {
		if _, end, err := leader.EndOfEpoch(claimed.LeaderEpoch); err == nil && end >= 0 {
			return claimed.Progress.Truncated(end)
		}
	}
	return claimed.Progress
}
