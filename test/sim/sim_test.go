package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/sim/internal/overlay"
	"github.com/ikada-io/ikada/test/sim/internal/patterns"
	"github.com/ikada-io/ikada/test/sim/internal/result"
)

func TestEachMutationFitsTheSource(t *testing.T) {
	for _, m := range mutations {
		require.NoError(t, overlay.Overlay{}.Apply("../..", m.edit), "update the mutation %s", m.name)
	}
}

// failingAt returns a worker that fails one seed, and passes all others.
func failingAt(t *testing.T, seed int) worker {
	t.Helper()
	w := worker{t.TempDir()}
	script := fmt.Sprintf(`#!/bin/sh
[ "$2" = %d ] && violation=lost
printf '\n%s{"Violation": "%%s"}\n' "$violation"
`, seed, result.Prefix)
	require.NoError(t, os.WriteFile(w.path(), []byte(script), 0o700))
	return w
}

func TestAMutationIsCaughtOnlyByASeedThatPassesWithoutIt(t *testing.T) {
	o := options{firstSeed: 1, seeds: 3, workers: 1, failures: 1, dir: t.TempDir()}
	for name, c := range map[string]struct {
		mutated, original int
		caught            bool
	}{
		"only the mutated broker fails": {2, 0, true},
		"both fail":                     {2, 2, false},
		"neither fails":                 {0, 0, false},
	} {
		caught, err := mutation{name: "m"}.catch(t.Context(), failingAt(t, c.mutated), failingAt(t, c.original), o)
		require.NoError(t, err, name)
		require.Equal(t, c.caught, caught, name)
	}
}

func TestTheOverlayFitsTheInstalledGo(t *testing.T) {
	goroot, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	require.NoError(t, err)
	_, err = overlay.Runtime(strings.TrimSpace(string(goroot)))
	require.NoError(t, err)
}

func TestAnEditThatDoesNotFitIsRefused(t *testing.T) {
	for old, message := range map[string]string{"no such" + " text": "0 occurrences", "require.": "occurrences"} {
		require.ErrorContains(t, overlay.Overlay{}.Apply(".", overlay.Edit{File: "sim_test.go", Old: old}), message)
	}
}

func TestFlagsThatCannotWorkAreRefusedByName(t *testing.T) {
	for args, message := range map[string]string{
		"-sim.scenario marker -sim.faults kill": "-sim.faults has no effect with -sim.scenario",
		"-sim.mutate isr -sim.counts":           "-sim.counts has no effect with -sim.mutate",
		"-sim.faults kill, pause":               `"pause" is not a flag`,
		"-sim.seeds 0":                          "-sim.seeds must be",
		"-sim.for -5s":                          "-sim.for must not",
		"-sim.dir sim_test.go":                  "-sim.dir: ",
	} {
		_, err := parseOptions(strings.Fields(args), io.Discard)
		require.ErrorContains(t, err, message)
	}
}

func TestEachPatternMustMatchAName(t *testing.T) {
	names := []string{"kill", "pause", "power-cut", "power-cut-in-recovery"}
	chosen, err := patterns.Select("power-cut, ^kill$", names)
	require.NoError(t, err)
	require.Equal(t, []string{"kill", "power-cut", "power-cut-in-recovery"}, chosen)
	for _, list := range []string{"power-cut,pasue", "kill,"} {
		_, err = patterns.Select(list, names)
		require.ErrorContains(t, err, "no name matches")
	}
}
