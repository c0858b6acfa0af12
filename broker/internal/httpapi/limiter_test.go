package httpapi

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/auth"
)

func TestOneUserCannotTakeEveryPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlaces(concurrentChanges, placesOfUser)
		var leaves []func()
		takeAll := func(principal string) (count int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			for ; ; count++ {
				leave, ok := p.take(ctx, principal, 1)
				if leaves = append(leaves, leave); !ok {
					return count
				}
			}
		}
		require.Equal(t, placesOfUser, takeAll("User:script"))
		require.Equal(t, concurrentChanges-placesOfUser, takeAll("User:admin"))
		for _, leave := range leaves {
			leave()
		}
		require.Empty(t, p.users)
		require.Equal(t, concurrentChanges, takeAll(auth.Anonymous))
	})
}
