package env

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyASeededRandRepeatsItself(t *testing.T) {
	require.Equal(t, SeededRand(7).Text(), SeededRand(7).Text())
	require.NotEqual(t, SeededRand(7).Text(), SeededRand(8).Text())
	require.NotEqual(t, OS().Rand.Text(), OS().Rand.Text())
	require.Regexp(t, "^[A-Z2-7]{26}$", OS().Rand.Text())
}
