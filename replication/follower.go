package replication

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// follower is a replica's role for one epoch that another broker leads.
type follower struct {
	partition *Partition
	fetcher   *fetcher
	epoch     int32

	// For the fetcher's goroutine alone.
	sawCorruption bool
	complained    bool
	// behind says that the last entry left the log short of the high watermark.
	behind bool
	// level says that the last entry brought the log up to the high watermark.
	level bool
}

// errLostOrCorrupt keeps a follower out of the session until the controller has heard of its log.
var errLostOrCorrupt = errors.New("the log must first leave the ISR")

// position says where the log stands, and whether it must be flushed before that is sent. The
// position has the flag Leave if the role is over, or must wait.
func (f *follower) position() (position stream.FetchPartition, flush bool) {
	r := f.partition
	r.mu.Lock()
	defer r.mu.Unlock()
	position = stream.FetchPartition{Key: r.key, LeaderEpoch: f.epoch}
	if r.follower != f {
		position.Flags = stream.Forget
		return position, false
	}
	position.LogStartOffset, position.FetchOffset = r.log.LogStartOffset(), r.log.LogEndOffset()
	position.LastFetchedEpoch, position.CleanedOffset = r.log.LastBatchEpoch(), r.log.CleanedOffset()
	if r.log.LatestEpoch() == f.epoch {
		position.Flags |= stream.EpochRecorded
	}
	if f.sawCorruption {
		f.sawCorruption = false
		position.Flags |= stream.BadChecksum
	}
	if f.askForRepair(&position) != nil {
		position.Flags = stream.Forget
	}
	// Joining the ISR lets a move delete an old replica, whose records were on a disk.
	self, move := r.manager.self.Broker, r.state.Reassignment
	joining := move != nil && slices.Contains(move.Adding, self) && !slices.Contains(r.state.ISR, self)
	return position, !f.behind && (joining || r.log.GapUnflushed()) || r.flushesBeforeAck()
}

// take applies the leader's entry, unless it is for an epoch that is over.
func (f *follower) take(entry *stream.PartitionResponse, payload []byte) error {
	r := f.partition
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.follower != f || entry.LeaderEpoch != f.epoch {
		return nil
	}
	switch entry.Kind {
	case stream.Records:
		return f.extend(entry, payload)
	case stream.Diverged:
		return f.truncate(entry)
	case stream.Reset:
		return f.reset(entry, payload)
	case stream.Verified:
		return f.repair(entry.EndOffset)
	default:
		return fmt.Errorf("the leader sent an entry of unknown kind %d", entry.Kind)
	}
}

func (f *follower) extend(entry *stream.PartitionResponse, batches []byte) error {
	log := f.partition.log
	if len(batches) > 0 {
		if err := log.AppendReplicated(batches); err != nil {
			f.sawCorruption = errors.Is(err, storage.ErrCorrupt)
			return err
		}
	}
	end := log.LogEndOffset()
	f.behind = end < entry.HighWatermark
	if end >= entry.EpochStartOffset && log.LatestEpoch() < f.epoch {
		if err := log.AssignEpochStartOffset(f.epoch, entry.EpochStartOffset); err != nil {
			return err
		}
	}
	if committed := min(entry.HighWatermark, end); committed > log.HighWatermark() {
		log.AdvanceHighWatermark(committed)
	}
	if start := min(entry.LogStartOffset, end); start > log.LogStartOffset() {
		return log.DeleteBefore(start)
	}
	return nil
}

// truncate goes by epoch history alone. One round may not suffice, and the leader says so.
func (f *follower) truncate(entry *stream.PartitionResponse) error {
	log, offset := f.partition.log, entry.EndOffset
	if entry.DivergingEpoch >= 0 {
		if _, ownEnd := log.EndOffsetForEpoch(entry.DivergingEpoch); ownEnd >= 0 {
			offset = min(offset, ownEnd)
		}
	}
	fields := []zap.Field{zap.Int64("from", log.LogEndOffset()), zap.Int64("to", offset), zap.Int32("leader_epoch", f.epoch)}
	if offset < log.HighWatermark() {
		f.partition.logger().Warn("dropping committed records that the leader does not have", fields...)
		if r := f.partition; r.settings.Load().Compact && !r.manager.isElectable(r.state) {
			return log.TruncateFullyAndStartAt(0, nil) // compaction may have removed what they superseded, which the leader still has
		}
	} else {
		f.partition.logger().Info("dropping uncommitted records that the leader does not have", fields...)
	}
	reached := log.EpochAt(offset)
	if err := log.TruncateTo(offset); err != nil || log.LogEndOffset() != offset {
		return err
	}
	// An epoch that loses all its records stays, empty: elections must still see that the log
	// holds what was committed in it.
	return log.AssignEpochStartOffset(reached, offset)
}

func (f *follower) reset(entry *stream.PartitionResponse, producers []byte) error {
	r := f.partition
	if r.manager.isElectable(r.state) {
		r.manager.lostReplicaReports.add(r)
		return errLostOrCorrupt
	}
	r.logger().Info("the log is too far behind to be continued; copying it afresh",
		zap.Int64("end", r.log.LogEndOffset()), zap.Int64("leader_start", entry.LogStartOffset))
	if err := r.log.TruncateFullyAndStartAt(entry.LogStartOffset, producers); err != nil {
		return err
	}
	// The copy will lack what the leader's lacks, which its own followers must one day be told.
	return r.log.RaiseCleanedOffset(entry.CleanedOffset)
}
