// Package dynconfig resolves a broker's settings: those that it was started with, overridden by the
// dynamic broker configs in the metadata (KIP-226), and with the defaults of the cluster's level.
package dynconfig

import (
	"maps"
	"strconv"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Settings resolves one broker's settings. It is safe for concurrent use.
type Settings struct {
	static *config.Settings
	broker metadata.Resource
	last   atomic.Pointer[resolved]
}

// resolved is the settings for one image, with the overrides that they were made from.
type resolved struct {
	image               *metadata.Image
	clusterWide, broker map[string]string
	settings            *config.Settings
}

// New returns the Settings of the broker that was started with static.
func New(static *config.Settings, brokerID int32) *Settings {
	s := &Settings{static: static, broker: metadata.Resource{Kind: metadata.BrokerResource, Name: strconv.Itoa(int(brokerID))}}
	s.last.Store(&resolved{settings: static})
	return s
}

// For returns the settings that are in force in image. Requests call it, so it only compares two
// pointers while the image stays the same, and parses settings only when an override has changed.
func (s *Settings) For(image *metadata.Image) *config.Settings {
	last := s.last.Load()
	if last.image == image {
		return last.settings
	}
	next := &resolved{
		image:       image,
		clusterWide: image.Overrides(metadata.Resource{Kind: metadata.BrokerResource}),
		broker:      image.Overrides(s.broker),
		settings:    last.settings,
	}
	if !maps.Equal(next.clusterWide, last.clusterWide) || !maps.Equal(next.broker, last.broker) {
		next.settings = s.static.WithDynamic(next.clusterWide, next.broker)
	}
	next.settings = next.settings.AtLevel(image.Cluster().Level)
	s.last.Store(next)
	return next.settings
}
