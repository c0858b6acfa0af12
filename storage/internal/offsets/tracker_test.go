package offsets

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABrokenInvariantIsReportedWithItsNumbers(t *testing.T) {
	t.Parallel()
	var tracker Tracker
	require.NoError(t, tracker.Restore(2, 5, 9))
	err := tracker.AdvanceHighWatermark(10)
	require.ErrorIs(t, err, ErrInvariant)
	require.ErrorContains(t, err, "advancing the high watermark would give log start 2, last stable offset 2, high watermark 10, log end 9")
}

// Every transition gets arguments on both sides of what it allows. It must take effect exactly when
// it is allowed, and otherwise change nothing.
func TestTransitionsKeepTheInvariantOrAreRefused(t *testing.T) {
	t.Parallel()
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tracker Tracker
		for step := range 300 {
			was := tracker.values()
			x, want := random.Int64N(was.LogEnd+8)-2, was
			var allowed bool
			var err error
			switch random.IntN(8) {
			case 0, 1:
				want.LogEnd, allowed, err = x, x >= was.LogEnd, tracker.AdvanceLogEnd(x)
			case 2, 3:
				want.HighWatermark, allowed, err = max(x, was.HighWatermark), x <= was.LogEnd, tracker.AdvanceHighWatermark(x)
			case 4:
				want.LogStart, want.LastStable, allowed = max(x, was.LogStart), max(x, was.LastStable), x <= was.HighWatermark
				require.Equal(t, allowed, tracker.CheckLogStart(x) == nil, "seed %d, step %d", seed, step)
				err = tracker.AdvanceLogStart(x)
			case 5:
				want.LastStable, allowed, err = max(x, was.LogStart), x <= was.HighWatermark, tracker.SetLastStable(x)
			case 6:
				want = Values{min(x, was.LogStart), min(x, was.LogStart), min(x, was.HighWatermark), x}
				allowed, err = x >= 0 && x <= was.LogEnd, tracker.TruncateTo(x)
			default:
				want = Values{x, x, random.Int64N(30), random.Int64N(40)}
				allowed = x >= 0 && x <= want.HighWatermark && want.HighWatermark <= want.LogEnd
				err = tracker.Restore(x, want.HighWatermark, want.LogEnd)
			}
			if allowed {
				require.NoError(t, err, "seed %d, step %d", seed, step)
			} else {
				require.ErrorIs(t, err, ErrInvariant, "seed %d, step %d", seed, step)
				want = was
			}
			require.Equal(t, want, tracker.values(), "seed %d, step %d", seed, step)
			require.NoError(t, want.check("the step"), "seed %d, step %d", seed, step)
		}
	}
}
