package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFetchersFollowTheCoresUnlessTheyAreSet(t *testing.T) {
	for cores, want := range map[int]int{1: 1, 7: 1, 8: 2, 16: 4, 192: 8} {
		require.Equal(t, want, fetchersFor(0, cores))
		require.Equal(t, 3, fetchersFor(3, cores))
	}
}
