package httpapi

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/auth"
)

func TestOneUserCannotTakeEverySlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newLimiter(concurrentChanges, concurrentOfUser)
		var releases []func()
		takeAll := func(principal string) (count int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for ; ; count++ {
				release, ok := p.take(ctx, principal, 1)
				if releases = append(releases, release); !ok {
					return count
				}
			}
		}
		require.Equal(t, concurrentOfUser, takeAll("User:script"))
		require.Equal(t, concurrentChanges-concurrentOfUser, takeAll("User:admin"))
		for _, release := range releases {
			release()
		}
		require.Empty(t, p.users)
		require.Equal(t, concurrentChanges, takeAll(auth.Anonymous))
	})
}
