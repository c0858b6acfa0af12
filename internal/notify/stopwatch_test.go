package notify

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStopwatchLeavesOutEveryKindOfWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		BeginWait(t.Context()).EndWait()
		ctx, watch := WithStopwatch(t.Context())
		time.Sleep(time.Second)

		outer := BeginWait(ctx)
		Sleep(ctx, time.Minute, nil)
		time.Sleep(time.Minute)
		outer.EndWait()
		Sleep(ctx, time.Minute, nil)

		ParkerOf(ctx).Park()
		time.Sleep(time.Hour)
		ParkerOf(ctx).Unpark()
		ParkerOf(ctx).Unpark()

		time.Sleep(time.Second)
		require.Equal(t, 2*time.Second, watch.Lap())
		require.Zero(t, watch.Lap())
	})
}
