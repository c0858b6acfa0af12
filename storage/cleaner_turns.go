package storage

import (
	"context"
	"sync"

	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/diskwatch"
)

// cleanerLimits is what the cleaners of all log directories share, because compaction's memory and rate are
// limits for the whole broker.
type cleanerLimits struct {
	rate *rate.Limiter
	// turn holds a token while a log is being compacted.
	turn chan struct{}
}

func newCleanerLimits(options *Options) cleanerLimits {
	return cleanerLimits{newRateLimit(options.CleanerBytesPerSecond), make(chan struct{}, 1)}
}

// inTurn calls compact once no other log is being compacted, unless ctx ends first. It gives up its turn if
// the disk hangs, so that the other directories are still compacted.
func (c cleanerLimits) inTurn(ctx context.Context, disk *diskwatch.Disk, compact func()) {
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return
	}
	done := make(chan struct{})
	var releasing sync.WaitGroup
	releasing.Go(func() {
		select {
		case <-done:
		case <-disk.WhenHung():
		}
		<-c.turn
	})
	compact()
	close(done)
	releasing.Wait()
}
