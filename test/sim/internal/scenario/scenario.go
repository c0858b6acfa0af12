//go:build sim

// Package scenario holds what the simulation plays: a mix of random faults that each seed draws anew, and
// scripts that lead a cluster into one known difficulty each.
package scenario

import (
	"maps"
	"slices"

	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// scripts are the scripted scenarios, by name.
var scripts = map[string]func(*world.World){}

// Names lists the scripted scenarios.
func Names() []string { return slices.Sorted(maps.Keys(scripts)) }

// Named returns a scripted scenario, or the random one for the empty name.
func Named(name string) func(*world.World) {
	if name == "" {
		return playRandomFaults
	}
	return scripts[name]
}
