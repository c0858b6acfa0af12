package golden

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
)

func TestEveryLevelBelowTheNewestIsFrozen(t *testing.T) {
	for level := int32(1); level < version.MaxLevel; level++ {
		require.True(t, isFrozen(t, level), "%s gives no commit for level %d", levelsPage, level)
	}
	require.False(t, isFrozen(t, version.MaxLevel+1))
}

func TestUnsetNamesTheFieldsThatNoValueSets(t *testing.T) {
	type inner struct{ A, B, C int }
	type outer struct {
		List    []inner
		ByName  map[string]*inner
		Missing *struct{ Hidden int }
		Skipped int `cbor:"-"`
	}
	require.Equal(t, []string{"inner.C", "outer.Missing"}, Unset(outer{List: []inner{{A: 1}}}, &outer{ByName: map[string]*inner{"": {B: 1}}}))
}
