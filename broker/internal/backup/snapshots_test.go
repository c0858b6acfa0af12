package backup

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/objectstore"
)

// oneSnapshot is a store with a snapshot whose downloads are given in turn.
type oneSnapshot struct {
	objectstore.Store
	downloads [][]byte
}

func (*oneSnapshot) List(context.Context, string) ([]objectstore.Entry, error) {
	return []objectstore.Entry{{Name: "0000000000-00000000000000000007-0123456789abcdef"}}, nil
}

func (s *oneSnapshot) Get(context.Context, string, int64) (data []byte, err error) {
	data, s.downloads = s.downloads[0], s.downloads[1:]
	return data, nil
}

func TestASnapshotCountsAsDamagedOnlyIfTwoDownloadsAgree(t *testing.T) {
	one, other := bytes.Repeat([]byte{1}, 100), bytes.Repeat([]byte{2}, 100)
	found, err := new(Service).findNewest(t.Context(), &oneSnapshot{downloads: [][]byte{one, one}}, withStoreKey(nil), nil)
	require.NoError(t, err)
	require.Len(t, found.damaged, 1)

	found, err = new(Service).findNewest(t.Context(), &oneSnapshot{downloads: [][]byte{one, other}}, withStoreKey(nil), nil)
	require.ErrorContains(t, err, "damaged on the way")
	require.Empty(t, found.damaged)
}
