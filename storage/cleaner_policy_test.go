package storage

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARoundRemovesNothingOnceTheTopicIsNoLongerCompacted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, compacted(200))
	for range 10 {
		f.put("key", "value")
	}
	f.AdvanceHighWatermark(10)
	before := f.contents()
	_, err := compactLog(f.Log, func(int) error { return f.Configure(plain(200)) })
	require.Equal(t, before, f.contents())
	require.ErrorIs(t, err, errStale)
}
