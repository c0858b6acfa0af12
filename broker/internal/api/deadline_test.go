package api

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEachWaitEndsAtItsOwnDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, hangUp := context.WithCancel(t.Context())
		var shared sharedDeadline
		wait := func(timeout, needed time.Duration) (time.Duration, error) {
			start, done := time.Now(), time.After(needed)
			err := shared.wait(parent, start.Add(timeout), func(ctx context.Context) error {
				select {
				case <-done:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
			return time.Since(start), err
		}
		for _, c := range []struct {
			timeout, needed time.Duration
			want            error
		}{
			{30, 20, nil},
			{30, 20, nil}, // outlasts the timer that it inherits
			{30, 99, context.DeadlineExceeded},
			{90, 1, nil},
			{5, 99, context.DeadlineExceeded}, // is due before the timer
			{0, 99, context.DeadlineExceeded},
		} {
			took, err := wait(c.timeout, c.needed)
			require.Equal(t, c.want, err)
			require.Equal(t, min(c.timeout, c.needed), took)
		}
		hangUp()
		_, err := wait(30, 20)
		require.ErrorIs(t, err, context.Canceled)
	})
}
