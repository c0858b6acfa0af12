package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMetadataAgesOnlyWhileANodeDoesNotKeepUp(t *testing.T) {
	var age metadataAge
	require.Zero(t, age.currentAt(0))
	for second, step := range []struct {
		controller, applied uint64
		want                int64
	}{
		{5, 5, 0},
		{6, 5, 0}, {7, 6, 1}, {8, 7, 2}, // The node is always one change behind.
		{9, 7, 2}, {10, 7, 2}, // It gets no more changes.
		{10, 10, 6},
		{20, 10, 6}, {10, 10, 8}, // A recovered quorum has lost some changes.
	} {
		age.note(step.controller, step.applied, time.Unix(int64(second), 0))
		require.Equal(t, step.want, age.currentAt(step.applied).Unix(), "second %d", second)
	}
}
