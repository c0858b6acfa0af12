package remote

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAManifestSortsAfterThatOfAFailedRoundForTheSameVersion(t *testing.T) {
	var names serials
	failed := newName(3, 13, names.next(math.MaxUint64), manifestSuffix)
	committed := newName(3, 13, names.next(0), manifestSuffix)
	require.Less(t, failed, committed)
	require.True(t, isName(committed, manifestSuffix))
}
