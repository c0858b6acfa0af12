package httpapi

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/operations"
)

func TestAChangeIsRefusedBeforeItRunsOrGetsItsOutcome(t *testing.T) {
	s, ran := serverWithList(nil), 0
	for _, r := range []route{{method: http.MethodPost, path: "/change", id: "change"}, {method: http.MethodPost, path: "/read", id: "read", preview: true}} {
		handle(s, r, func(context.Context, *operations.Cluster, *struct{}) (string, error) {
			ran++
			return strings.Repeat("x", smallResponse), nil
		})
	}
	statuses := func(user string) []int {
		s.Gate, ran = gateOf(user), 0
		return []int{post(t, s, "/read", http.NoBody).Code, post(t, s, "/change", http.NoBody).Code, ran}
	}
	require.True(t, s.unsent.add("User:slow", unsentBytes, false))
	require.Equal(t, []int{http.StatusServiceUnavailable, http.StatusServiceUnavailable, 1}, statuses("User:slow"), "the change has not run")
	require.Equal(t, []int{http.StatusOK, http.StatusOK, 2}, statuses("User:other"), "one user cannot take all the room")

	require.True(t, s.unsent.add("User:slow too", unsentBytes-unsentBytesOfUser, false))
	require.Equal(t, []int{http.StatusServiceUnavailable, http.StatusOK, 2}, statuses("User:other"))
	require.Len(t, s.unsent.byUser, 2)
}
