package logdirs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The mark's name depends on a path, so no sample of a data directory can hold one that takes effect.
func TestTheNameOfAForgetMarkIsFrozen(t *testing.T) {
	require.Equal(t, "forget-dir.bd47413b5c03dfc6", forgetMark("/data"))
}
