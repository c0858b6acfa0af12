package server

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

const (
	memoryCheckInterval = 10 * time.Second
	// minReleasedBytes leaves a broker with few partitions alone.
	minReleasedBytes = 64 << 20
	// A process is idle while it allocates less than 1/idleParts of its live heap between two checks.
	idleParts = 50
)

// releaseMemoryWhenIdle gives the memory that a burst of work has needed back to the system, for its page cache.
// Go would keep as much again as is in use, which is a lot for a broker with very many partitions.
func releaseMemoryWhenIdle(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var atCheck, atRelease uint64
	for notify.Sleep(ctx, memoryCheckInterval, nil) {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if live >= minReleasedBytes && allocated-atCheck < live/idleParts && allocated-atRelease > live/4 {
			debug.FreeOSMemory()
			atRelease = allocated
		}
		atCheck = allocated
	}
}
