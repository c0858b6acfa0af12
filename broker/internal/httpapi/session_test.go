package httpapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/operations"
)

// openGate admits everyone as the same caller. It has no logins.
type openGate struct {
	Gate
	caller Caller
}

func (openGate) CheckSite(*http.Request, string) error { return nil }

func (g openGate) Authenticate(*http.Request, bool) (Caller, error) { return g.caller, nil }

func TestALoginThatEndsMeanwhileGetsTheOutcomeOfAChangeButNoData(t *testing.T) {
	var ending error
	ended := Caller{Recheck: func() error { return ending }}
	s := newServer(Options{Cluster: emptyCluster{}, Gate: openGate{caller: ended}, RefuseChanges: func() error { return nil }, Stale: func() string { return "" }})
	for r, want := range map[route]int{
		{method: http.MethodGet, path: "/read", id: "read"}:                     http.StatusUnauthorized,
		{method: http.MethodPost, path: "/search", id: "search", preview: true}: http.StatusUnauthorized,
		{method: http.MethodPost, path: "/change", id: "change"}:                http.StatusOK,
	} {
		handle(s, r, func(context.Context, *operations.Cluster, *struct{}) (string, error) {
			require.NoError(t, ending, "nothing begins once the login has ended")
			ending = Refusal(http.StatusUnauthorized, "your login has ended")
			return "data", nil
		})
		ending = nil
		for _, want := range []int{want, http.StatusUnauthorized} {
			response := httptest.NewRecorder()
			s.serve(response, httptest.NewRequestWithContext(t.Context(), r.method, Prefix+r.path, http.NoBody))
			require.Equal(t, want, response.Code, r.path)
		}
	}
}
