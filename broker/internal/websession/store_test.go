package websession

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
)

func TestTheShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"ticket": Ticket{}, "state": state{}, "message": PeerMessage{}})
}

func optionsOf(clusterID string, secrets ...string) Options {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Cluster: &metadata.Cluster{ID: clusterID, Level: version.LevelHTTPChanges}}})
	return Options{
		Image: func() *metadata.Image { return image }, Secrets: secrets, Timeout: time.Hour, Logger: zap.NewNop(),
		ControllerContact: time.Now, CutOffAfter: time.Minute,
		Env: env.Env{FS: memfs.New(1 << 20), Rand: env.SeededRand(1)}, Path: "/" + FileName,
		Call: func(context.Context, metadata.NodeID, PeerMessage, *PeerMessage) error {
			return errors.New("there are no others")
		},
	}
}

func start(t *testing.T, o Options) *Store {
	s := New(o)
	go s.Run(t.Context())
	return s
}

func begin(t *testing.T, s *Store, user string) (Ticket, []byte) {
	ticket, sealed, err := s.Begin(t.Context(), Ticket{User: user})
	require.NoError(t, err)
	return ticket, sealed
}

func TestATicketOpensOnlyInItsOwnCluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, next := secret.New(), secret.New()
		own := start(t, optionsOf("a", old))
		ticket, sealed := begin(t, own, "ann")

		rotating := start(t, optionsOf("a", next, old))
		opened, err := rotating.Open(sealed)
		require.NoError(t, err)
		require.Equal(t, ticket, opened)
		require.Contains(t, rotating.CookieNames(), own.CookieNames()[0])

		for _, other := range []Options{optionsOf("b", old), optionsOf("a", next), optionsOf("a")} {
			s := start(t, other)
			_, err := s.Open(sealed)
			require.ErrorIs(t, err, ErrUnknown)
			require.NotContains(t, s.CookieNames(), own.CookieNames()[0])
		}
	})
}

func TestASessionExpiresAndIsThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := optionsOf("a", secret.New())
		s := start(t, o)
		kept, _ := begin(t, s, "ann")
		ended, _ := begin(t, s, "ann")
		require.Empty(t, s.End(t.Context(), ended))
		time.Sleep(time.Hour - time.Second)
		require.NoError(t, s.Check(kept))
		require.ErrorIs(t, s.Check(ended), errEnded)

		o.Timeout = time.Minute
		require.ErrorIs(t, New(o).Check(kept), errExpired, "a shorter timeout applies at once")
		time.Sleep(2 * time.Second)
		require.Empty(t, s.HandlePeerRequest(t.Context(), PeerMessage{}).Ended)
		require.ErrorIs(t, s.Check(kept), errExpired)
		o.Timeout = 24 * time.Hour
		require.ErrorIs(t, New(o).Check(ended), errExpired, "a longer timeout revives nothing")
	})
}

func TestManyLogoutsTakeBoundedSpaceAndReviveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := optionsOf("a", secret.New())
		s := start(t, o)
		bystander, _ := begin(t, s, "bob")
		var ended []Ticket
		for range 3 * maxLogoutsOfUser {
			ticket, _ := begin(t, s, "ann")
			require.NoError(t, s.Check(ticket))
			s.End(t.Context(), ticket)
			ended = append(ended, ticket)
		}
		o.Timeout = 59 * time.Minute
		restarted := start(t, o)
		require.Len(t, restarted.state.Ended[keyOf("ann")], maxLogoutsOfUser)
		for _, ticket := range ended {
			require.ErrorIs(t, restarted.Check(ticket), errEnded)
		}
		fresh, _ := begin(t, restarted, "ann")
		require.NoError(t, restarted.Check(fresh))
		require.NoError(t, restarted.Check(bystander))
	})
}

func TestADamagedFileEndsEarlierSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := optionsOf("a", secret.New())
		earlier, _ := begin(t, start(t, o), "ann")
		time.Sleep(time.Second)
		require.NoError(t, vfs.WriteFile(o.Env.FS, o.Path, []byte("damaged")))
		s := start(t, o)
		later, _ := begin(t, s, "ann")
		time.Sleep(time.Second)
		for _, s := range []*Store{s, New(o)} {
			require.ErrorIs(t, s.Check(earlier), ErrUnknown)
			require.NoError(t, s.Check(later))
		}
	})
}

func TestADiskThatFailsStopsNeitherLoginNorLogout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := optionsOf("a")
		o.Path = "/missing/" + FileName
		s := start(t, o)
		ticket, sealed := begin(t, s, "ann")
		require.Equal(t, []string{"this broker has not yet been able to write the logout to its disk"}, s.End(t.Context(), ticket))
		require.ErrorIs(t, s.Check(ticket), errEnded)

		require.NoError(t, o.Env.FS.Mkdir("/missing"))
		time.Sleep(2 * retryInterval)
		restarted := New(o)
		opened, err := restarted.Open(sealed)
		require.NoError(t, err)
		require.ErrorIs(t, restarted.Check(opened), errEnded)
	})
}
