package metadata

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
)

func withResults(image *Image, first, last uint64, bytes int) *Image {
	var records []Record
	for request := first; request <= last; request++ {
		records = append(records, Record{AdminResult: &AdminResult{Request: request, Body: make([]byte, bytes)}})
	}
	image, _ = image.Apply(image.Version()+1, records)
	return image
}

func TestAnImageRemembersOnlyTheLatestAdminResults(t *testing.T) {
	full := withResults(NewImage(), 1, maxAdminResults, 1)
	require.Nil(t, withResults(full, 9000, 9000, 1).AdminResult(1))
	require.NotNil(t, withResults(full, 9000, 9000, 1).AdminResult(2))
	require.NotNil(t, full.AdminResult(1), "an Image never changes")

	large := withResults(full, 9000, 9002, maxAdminResultBytes/2)
	require.Nil(t, large.AdminResult(9000))
	require.NotNil(t, large.AdminResult(9001))
	require.Nil(t, withResults(large, 9003, 9003, maxAdminResultBytes+1).AdminResult(9003))
}

func TestAnImageFromASnapshotForgetsTheSameAdminResults(t *testing.T) {
	original := withResults(withResults(NewImage(), 9000, 9009, 1), 1, maxAdminResults-5, 1)
	restored, _ := NewImage().Apply(original.Version(), slices.Collect(original.Records()))
	original, restored = withResults(original, 8000, 8001, 1), withResults(restored, 8000, 8001, 1)
	require.Equal(t, slices.Collect(original.Records()), slices.Collect(restored.Records()))
	require.Nil(t, restored.AdminResult(9006))
	require.NotNil(t, restored.AdminResult(9007))
}

func TestAnAnswerThatIsLargerThanAFrameIsNotDecompressed(t *testing.T) {
	result := NewAdminResult(1, make([]byte, frame.MaxBytes+1))
	require.NotEmpty(t, result.Body)
	_, kept := result.Answer()
	require.False(t, kept)
}
