package dynconfig

import (
	"maps"
	"sync"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Groups resolves the settings of groups, and parses a group's overrides only when they have changed. The zero
// value is ready, and it is safe for concurrent use.
type Groups struct {
	mu     sync.RWMutex
	parsed map[string]resolvedGroup
}

// resolvedGroup is a group's settings, with what they were made from.
type resolvedGroup struct {
	broker    *config.Settings
	overrides *metadata.Config
	settings  *config.Group
}

// For returns the settings that are in force for a group in image. The result must not be modified.
func (g *Groups) For(broker *config.Settings, image *metadata.Image, id string) *config.Group {
	overrides := image.GroupConfig(id)
	if overrides == nil {
		return broker.Group(nil)
	}
	g.mu.RLock()
	last := g.parsed[id]
	g.mu.RUnlock()
	if last.broker == broker && last.overrides == overrides {
		return last.settings
	}
	settings := broker.Group(overrides.Values)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.parsed == nil {
		g.parsed = map[string]resolvedGroup{}
	}
	// This removes at least half of the entries, so its cost for each one is constant.
	if len(g.parsed) > 2*image.ConfiguredGroupCount() {
		maps.DeleteFunc(g.parsed, func(id string, _ resolvedGroup) bool { return image.GroupConfig(id) == nil })
	}
	g.parsed[overrides.Resource.Name] = resolvedGroup{broker, overrides, settings}
	return settings
}
