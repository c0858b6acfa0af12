package dynconfig

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func imageAt(level int32) *metadata.Image {
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{Cluster: &metadata.Cluster{Level: level}}})
	return image
}

func TestFlushMessagesDefaultsToOneFromLevel3(t *testing.T) {
	for _, test := range []struct {
		level         int32
		broker, topic map[string]string
		want          int64
	}{
		{level: 2, want: math.MaxInt64},
		{level: 2, topic: map[string]string{"flush.messages": "1"}, want: 1},
		{level: 3, want: 1},
		{level: 3, topic: map[string]string{"flush.ms": "1000"}, want: 1},
		{level: 3, topic: map[string]string{"flush.messages": "7"}, want: 7},
		{level: 3, broker: map[string]string{"log.flush.interval.messages": "7"}, want: 7},
	} {
		static, err := config.Load(config.Sources{Overrides: test.broker})
		require.NoError(t, err)
		dynamic := New(static, 1)
		dynamic.For(imageAt(1))
		settings := dynamic.For(imageAt(test.level))
		require.Equal(t, test.want, settings.Topic(test.topic).FlushMessages, "%+v", test)
		entries := settings.DescribeTopic(test.topic)
		described := entries[slices.IndexFunc(entries, func(e config.Entry) bool { return e.Name == "flush.messages" })]
		require.Equal(t, fmt.Sprint(test.want), described.Value, "%+v", test)
	}
}

func TestABrokersOwnOverrideBeatsTheClustersAndIsParsedOnce(t *testing.T) {
	static, err := config.Load(config.Sources{})
	require.NoError(t, err)
	settings, image := New(static, 1), imageAt(version.MaxLevel)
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
