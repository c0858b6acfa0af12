//go:build sim

// Package scenario holds what the simulation plays: a mix of random faults that each seed draws anew, and
// scripts that lead a cluster into one known difficulty each.
package scenario

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/test/sim/internal/patterns"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// scripts are the scripted scenarios, by name.
var scripts = byName(slices.Concat(electionScripts, isrScripts, flushScripts, metadataScripts, damageScripts, transactionScripts, scaleScripts))

// A script is played once for each of its setups. It asserts that it has reached the state that it is named for.
type script struct {
	name   string
	setups []setup
	play   func(*stage)
}

func byName(all []script) map[string]func(*world.World) {
	named := maps.Clone(linkScenarios)
	maps.Copy(named, storeScenarios)
	for _, s := range all {
		for _, given := range s.setups {
			named[s.name+given.suffix] = func(w *world.World) { s.play(newStage(w, given)) }
		}
	}
	return named
}

// Names lists the scripted scenarios.
func Names() []string { return slices.Sorted(maps.Keys(scripts)) }

// Find returns a scripted scenario. For the empty name it returns the random one, with the faults whose names
// match a list of patterns.
func Find(name, list string) (func(*world.World), error) {
	if name != "" {
		if scripts[name] == nil {
			return nil, fmt.Errorf("there is no scenario %q", name)
		}
		return scripts[name], nil
	}
	var names []string
	for _, f := range catalogue {
		names = append(names, f.name)
	}
	names, err := patterns.Select(list, names)
	if err != nil {
		return nil, fmt.Errorf("-sim.faults: %w", err)
	}
	faults := slices.DeleteFunc(slices.Clone(catalogue), func(f fault) bool { return !slices.Contains(names, f.name) })
	return func(w *world.World) { playRandomFaults(w, faults) }, nil
}
