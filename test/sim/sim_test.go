package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/sim/internal/overlay"
)

func TestEachMutationFitsTheSource(t *testing.T) {
	for _, m := range mutations {
		require.NoError(t, overlay.Overlay{}.Apply("../..", m.edit), "update the mutation %s", m.name)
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
