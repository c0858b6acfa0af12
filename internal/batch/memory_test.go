package batch

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestAnAbandonedRequestStopsWaitingForMemory(t *testing.T) {
	large, err := Build([]Record{{Value: make([]byte, sizeClasses[2].size)}}).Recompress(Zstd)
	require.NoError(t, err)
	defer sizeClasses[3].take(nil).release()
	cancel := make(chan struct{})
	close(cancel)
	_, err = Validate(large, Rules{MaxBytes: 1 << 20, AllowZstd: true, MaxBeforeMs: math.MaxInt64, MaxAfterMs: math.MaxInt64, Cancel: cancel})
	require.ErrorIs(t, err, kerr.RequestTimedOut)
}
