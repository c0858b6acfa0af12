// Package coordinator is what the coordinators share: each keeps its state in an internal topic,
// and runs one shard for each partition of it that this broker leads.
package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// MaxBatchBytes bounds what a coordinator writes at once, such as a large group's assignment.
const MaxBatchBytes = 16 << 20

// Log is one partition of an internal topic for one leader epoch. Every call fails with
// NOT_LEADER_OR_FOLLOWER once that epoch is over.
type Log interface {
	LeaderEpoch() int32
	// Append appends at once. If it fails, the log is as it was. A marker that the log already
	// has is not written again, and end is then that of the original.
	Append(b batch.Batch) (end int64, err error)
	// AppendTransactional appends a batch of a transaction, which the partition was part of when its
	// coordinator's clock showed enrolled.
	AppendTransactional(b batch.Batch, enrolled int64) (end int64, err error)
	// AwaitHighWatermark waits until the high watermark reaches end.
	AwaitHighWatermark(ctx context.Context, end int64) error
	Bounds() (start, end int64)
	// Read returns whole batches up to the log's end, at least one if there is one.
	Read(offset int64, maxBytes int) ([]byte, error)
}

const (
	loadChunkBytes = 1 << 20
	firstLoadRetry = time.Second
	maxLoadRetry   = time.Minute
	// loadPatience is how long a request waits for a shard to load. Most load well within it,
	// which saves the client a round of backing off.
	loadPatience = 500 * time.Millisecond
)

// Load replays the whole log into a fresh state, as often as it takes, and reports false if ctx
// ends first. A part of the log is never served: it would pass for lost offsets or transactions.
//
// It reads past the high watermark, as everything in a leader's log is going to be committed.
// Replies that depend on that tail wait for it like any other.
func Load(ctx context.Context, log Log, logger *zap.Logger, fresh func() (replay func(batch.Batch) error)) bool {
	for pause := firstLoadRetry; ; pause = min(2*pause, maxLoadRetry) {
		err := replayAll(ctx, log, fresh())
		if err == nil {
			return true
		}
		if ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
			logger.Error("cannot load a coordinator's partition", zap.Duration("retry_in", pause), zap.Error(err))
		}
		if !notify.Sleep(ctx, pause, nil) {
			return false
		}
	}
}

func replayAll(ctx context.Context, log Log, replay func(batch.Batch) error) error {
	for offset, end := log.Bounds(); offset < end; {
		data, err := log.Read(offset, loadChunkBytes)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return fmt.Errorf("reading offset %d: %w", offset, err)
		}
		if len(data) == 0 {
			break // compaction has removed the rest
		}
		for len(data) > 0 {
			var b batch.Batch
			if b, data, err = batch.Next(data); err == nil {
				err = replay(b)
			}
			if err != nil {
				return fmt.Errorf("replaying the batch at offset %d: %w", offset, err)
			}
			offset = b.LastOffset() + 1
		}
	}
	return nil
}

// AwaitLoaded lets a request wait briefly for loaded to close, unless its shard stops leading.
func AwaitLoaded(ctx context.Context, loaded, resigned <-chan struct{}) error {
	select {
	case <-loaded:
		return nil
	default:
	}
	select {
	case <-loaded:
		return nil
	case <-resigned:
		return kerr.NotCoordinator
	case <-ctx.Done():
	case <-time.After(loadPatience):
	}
	return kerr.CoordinatorLoadInProgress
}

// ClientError turns a failure of the log into one of the two codes that clients retry on.
func ClientError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.NotLeaderForPartition):
		return kerr.NotCoordinator
	}
	return kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator cannot store its state: %v", err)
}
