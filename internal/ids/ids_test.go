package ids

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
)

func TestAClusterEpochDescendsOnlyFromThoseThatItWasRecoveredFrom(t *testing.T) {
	first := ClusterEpoch{}
	a, b := first.Next("a"), first.Next("b")
	for _, g := range []ClusterEpoch{first, a, a.Next("c")} {
		require.True(t, a.Next("c").DescendsFrom(g))
	}
	require.True(t, a.ConflictsWith(b))
	require.True(t, a.Next("c").ConflictsWith(b), "a higher number alone does not count")
	require.True(t, a.ConflictsWith(ClusterEpoch{ID: "founded-with-the-same-id"}))
	require.False(t, a.DescendsFrom(a.Next("c")))
	require.True(t, ClusterEpoch{2, "level2"}.DescendsFrom(ClusterEpoch{1, "earlier"}), "such an ID names no ancestor")
	require.True(t, ClusterEpoch{1, "level2"}.Next("d").DescendsFrom(first))

	last, random := a, env.SeededRand(1)
	for range 1000 {
		last = last.Next(NewClusterEpochName(random))
	}
	require.Less(t, len(last.ID), 1000)
	require.True(t, last.DescendsFrom(a))
}
