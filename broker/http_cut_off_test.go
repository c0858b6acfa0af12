package broker

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/memnet"
)

func TestABrokerThatIsCutOffTakesNoSessionThatMayHaveEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startHTTPCluster(t, 0, true)
		cut := func(a, b int) func() {
			return c.network.Impair(memnet.Impairment{Cut: true}, clusterPortOf(a), clusterPortOf(b))
		}
		status := func(id int, cookie string) int { return c.session(id, http.MethodGet, cookie, "").status }
		ended, kept := c.logIn(3), c.logIn(3)
		heals := []func(){cut(1, 3), cut(2, 3)}
		c.session(1, http.MethodDelete, ended, "")
		time.Sleep(10 * time.Second)
		for _, cookie := range []string{ended, c.logIn(1)} {
			require.Contains(t, c.session(3, http.MethodGet, cookie, "").body, "cannot tell whether it was logged out")
		}
		require.Equal(t, http.StatusOK, status(1, kept))
		own := c.logIn(3)
		require.Equal(t, http.StatusOK, status(3, own))

		heals = append(heals, cut(1, 2))
		time.Sleep(15 * time.Second)
		require.Equal(t, http.StatusUnauthorized, status(1, own), "it is from before this broker was cut off")
		require.Equal(t, http.StatusOK, status(2, c.logIn(1)), "without any controller, a load balancer may still choose any broker")

		for _, heal := range heals {
			heal()
		}
		time.Sleep(15 * time.Second)
		require.Equal(t, http.StatusOK, status(3, kept))
		require.Contains(t, c.session(3, http.MethodGet, ended, "").body, "your session has ended: it was logged out")
	})
}
