package notify_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/notify"
)

func TestWhileEndsItsWorkOnlyOnceTheConditionFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var signal notify.Signal
		var broken atomic.Bool
		notify.While(t.Context(), signal.Next, func() bool { return !broken.Load() }, func(ctx context.Context) {
			signal.Raise()
			synctest.Wait()
			require.NoError(t, ctx.Err())
			broken.Store(true)
			signal.Raise()
			synctest.Wait()
			require.Error(t, ctx.Err())
		})
	})
}

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backoff, start := notify.Backoff{Limit: 15 * time.Millisecond}, time.Now()
		for range 4 {
			require.True(t, backoff.Wait(t.Context(), nil))
		}
		require.Equal(t, (5+10+15+15)*time.Millisecond, time.Since(start))
		backoff.Reset()
		require.Equal(t, 5*time.Millisecond, backoff.Next())
	})
}
