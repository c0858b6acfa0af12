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
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	loadChunkBytes = 1 << 20
	minLoadBackoff = time.Second
	maxLoadBackoff = time.Minute
	// loadWait is how long a request waits for a shard to load. Most shards load well within it,
	// which saves the client a backoff and a retry.
	loadWait = 500 * time.Millisecond
)

// load replays the log into a new Machine and starts it. After a failure it tries again from the
// beginning, and it returns false only if the shard is unloaded first. A partly loaded Machine is
// never served, because clients would see offsets or transactions as lost.
func (s *Shard) load(newMachine func() Machine) bool {
	for backoff := minLoadBackoff; ; backoff = min(2*backoff, maxLoadBackoff) {
		machine := newMachine()
		reached, err := s.replay(machine)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.machine = machine
			machine.Start(reached)
			s.advanceTimer()
			s.loadFailure.Store(nil)
			close(s.loaded)
			return true
		}
		if s.ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
			s.loadFailure.Store(&err)
			s.logger.Error("cannot load a coordinator's partition", zap.Duration("retry_in", backoff), zap.Error(err))
		}
		if !s.awaitRetry(backoff, reached, err) {
			return false
		}
	}
}

// awaitRetry waits out a backoff, and returns false if the shard is unloaded meanwhile. If replay
// failed on a corrupt batch, the wait ends as soon as a repair has made its offset readable.
func (s *Shard) awaitRetry(backoff time.Duration, failedAt int64, cause error) bool {
	if !errors.Is(cause, kerr.CorruptMessage) {
		return notify.Sleep(s.ctx, backoff, nil)
	}
	for ; backoff > 0 && errors.Is(cause, kerr.CorruptMessage); backoff -= minLoadBackoff {
		if !notify.Sleep(s.ctx, minLoadBackoff, nil) {
			return false
		}
		_, cause = s.log.Read(failedAt, 1)
	}
	return true
}

// replay gives every batch of the log to a Machine, and returns the log end offset, or else the offset
// at which it failed.
//
// It reads past the high watermark, because a leader never truncates its own log. An answer that
// depends on those last records waits for the high watermark like any other.
func (s *Shard) replay(machine Machine) (logEnd int64, err error) {
	offset, logEnd := s.log.Bounds()
	for offset < logEnd {
		data, err := s.log.Read(offset, loadChunkBytes)
		if err = cmp.Or(err, s.ctx.Err()); err != nil {
			return offset, fmt.Errorf("reading offset %d: %w", offset, err)
		}
		if len(data) == 0 {
			break // Compaction has removed the remaining batches.
		}
		for len(data) > 0 {
			var b batch.Batch
			if b, data, err = batch.Next(data); err == nil {
				err = machine.Replay(b)
			}
			if err != nil {
				return offset, fmt.Errorf("replaying the batch at offset %d: %w", offset, err)
			}
			offset = b.LastOffset() + 1
		}
	}
	return logEnd, nil
}

// awaitLoaded waits for the shard to load, for at most loadWait.
func (s *Shard) awaitLoaded(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	default:
	}
	defer notify.BeginWait(ctx).EndWait()
	select {
	case <-s.loaded:
		return nil
	case <-s.ctx.Done():
		return kerr.NotCoordinator
	case <-ctx.Done():
	case <-time.After(loadWait):
	}
	return kerr.CoordinatorLoadInProgress
}
