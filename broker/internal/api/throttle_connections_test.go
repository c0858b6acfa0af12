package api

import (
	"context"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/metadata"
)

func TestRepeatingAGuessDoesNotBringItsOutcomeSooner(t *testing.T) {
	user, err := auth.NewUser("ann", "right")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		access, from := newAccess(t, nil, metadata.Record{User: &user}), netip.MustParseAddrPort("127.0.0.1:1")
		logIn := func(patience time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			_, err := access.Authenticate(ctx, HTTPClient{Address: from}, "ann", "right")
			return err
		}
		for range 100 {
			access.logins.Record(from.Addr(), "ann", false, time.Now())
		}
		for range 3 {
			require.ErrorIs(t, logIn(time.Millisecond), errLoginInterrupted)
		}
		require.NoError(t, logIn(time.Minute))
		require.NoError(t, logIn(time.Millisecond), "a user who has waited for a success is trusted")
	})
}
