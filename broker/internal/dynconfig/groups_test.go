package dynconfig

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func TestAGroupsOverridesAreParsedOnceAndForgottenWhenTheyAreGone(t *testing.T) {
	broker, err := config.Load(config.Sources{})
	require.NoError(t, err)
	var groups Groups
	image := imageAt(version.MaxLevel)
	override := func(id string, values map[string]string) *config.Group {
		image, _ = image.Apply(image.Version()+1, []metadata.Record{{Config: &metadata.Config{
			Resource: metadata.Resource{Kind: metadata.GroupResource, Name: id}, Values: values,
		}}})
		return groups.For(broker, image, id)
	}
	limit := func(text string) map[string]string { return map[string]string{"share.delivery.count.limit": text} }

	first := override("g", limit("7"))
	require.EqualValues(t, 7, first.Share.DeliveryCountLimit)
	override("other", limit("3"))
	require.Same(t, first, groups.For(broker, image, "g"))
	require.EqualValues(t, 8, override("g", limit("8")).Share.DeliveryCountLimit)

	stricter, err := config.Load(config.Sources{Overrides: map[string]string{"group.share.max.delivery.count.limit": "6"}})
	require.NoError(t, err)
	require.EqualValues(t, 6, groups.For(stricter, image, "g").Share.DeliveryCountLimit)
	require.Same(t, broker.Group(nil), override("g", nil))

	for i := range 100 {
		override(strconv.Itoa(i), limit("4"))
		override(strconv.Itoa(i), nil)
	}
	require.Less(t, len(groups.parsed), 10)
}
