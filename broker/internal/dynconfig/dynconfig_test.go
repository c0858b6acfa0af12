package dynconfig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

func TestABrokersOwnOverrideBeatsTheClustersAndIsParsedOnce(t *testing.T) {
	static, err := config.Load(config.Sources{})
	require.NoError(t, err)
	settings, image := New(static, 1), metadata.NewImage()
	override := func(broker, rate string) *config.Settings {
		image, _ = image.Apply(image.Version()+1, []metadata.Record{{Config: &metadata.Config{
			Resource: metadata.Resource{Kind: metadata.BrokerResource, Name: broker},
			Values:   map[string]string{"leader.replication.throttled.rate": rate},
		}}})
		return settings.For(image)
	}
	require.Same(t, static, settings.For(image))
	require.EqualValues(t, 10, config.LeaderThrottleRate.Get(override("", "10")))
	older := image
	own := override("1", "20")
	require.EqualValues(t, 20, config.LeaderThrottleRate.Get(own))
	require.Same(t, own, override("2", "30"), "another broker's override changes nothing here")
	require.EqualValues(t, 10, config.LeaderThrottleRate.Get(settings.For(older)))
}
