package metadata

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// write has controllers make proposals. Each gets an ID that no other has.
func write(t *rapid.T, image *Image, ids *uint64, terms int) (images []*Image) {
	for range terms {
		*ids++
		records := []Record{{ControllerTerm: &ControllerTerm{ID: *ids, Start: image.Version() + 1}}}
		for range rapid.IntRange(1, 2).Draw(t, "proposals") {
			image, _ = image.Apply(image.Version()+rapid.Uint64Range(1, 3).Draw(t, "entries"), records)
			images, records = append(images, image), nil
		}
	}
	return images
}

func TestHistoriesDivergeExactlyWhenBothWentOnFromACopy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var ids uint64
		trunk := write(t, NewImage(), &ids, rapid.IntRange(2, maxTerms).Draw(t, "terms"))
		fork := rapid.IntRange(0, len(trunk)-2).Draw(t, "fork")
		branch := write(t, trunk[fork], &ids, rapid.IntRange(1, maxTerms/2).Draw(t, "terms of the copy"))
		at := rapid.IntRange(0, len(trunk)-1).Draw(t, "position")
		a, b := trunk[at].History(), rapid.SampledFrom(branch).Draw(t, "copy").History()
		if b.Terms[0].Start <= a.Version {
			require.Equal(t, at > fork, a.DivergesFrom(b))
		}
		require.Equal(t, a.DivergesFrom(b), b.DivergesFrom(a))

		// A recovery from the same point is no divergence, and neither is lag of any length.
		recovered, _ := trunk[fork].Apply(1<<32, []Record{{ControllerTerm: &ControllerTerm{Start: trunk[fork].Version() + 1, Recovery: true}}})
		for _, later := range [][]*Image{write(t, recovered, &ids, 3), write(t, trunk[len(trunk)-1], &ids, 2*maxTerms)} {
			image := rapid.SampledFrom(later).Draw(t, "later")
			require.False(t, a.DivergesFrom(image.History()))
			require.LessOrEqual(t, len(image.History().Terms), maxTerms)
			restored, _ := NewImage().Apply(image.Version(), slices.Collect(image.Records()))
			require.Equal(t, image.History(), restored.History())
		}
	})
}
