package batch

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAnAbandonedRequestStopsWaitingForMemory(t *testing.T) {
	large, err := Build([]Record{{Value: make([]byte, tiers[2].size)}}).Recompress(Zstd)
	require.NoError(t, err)
	defer tiers[3].take(nil).release()
	abandoned := make(chan struct{})
	close(abandoned)
	_, err = Admit(large, Rules{MaxBytes: 1 << 20, AllowZstd: true, MaxBeforeMs: math.MaxInt64, MaxAfterMs: math.MaxInt64, Abandoned: abandoned})
	require.ErrorIs(t, err, kerr.RequestTimedOut)
}
