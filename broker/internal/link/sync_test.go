package link

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASourceThatStaysSlowIsAskedLessOften(t *testing.T) {
	const s = time.Second
	pace := syncPace{interval: 5 * s}
	for i, step := range []struct {
		length time.Duration
		failed bool
		pause  time.Duration
	}{
		{s, false, 5 * s}, {20 * s, false, 5 * s}, {s, false, 5 * s}, // One copy waits for a restart.
		{10 * s, true, 5 * s}, {10 * s, true, 5 * s}, {10 * s, false, 5 * s}, // The source is down for a while.
		{3 * s, false, 12 * s}, {30 * s, false, 12 * s}, {30 * s, false, maxSyncPause},
	} {
		assert.Equal(t, step.pause, pace.after(step.length, step.failed), "step %d", i)
	}
}
