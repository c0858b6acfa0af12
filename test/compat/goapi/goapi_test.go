//go:build history

// Package goapi_test holds the two Go packages that users are promised to what the last release and each level's
// commit offered.
package goapi_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// exported loads broker and broker/brokertest, the packages that the manual shows.
func exported(t *testing.T, dir string) *apidiff.Module {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./broker/...")
	require.NoError(t, err)
	module := &apidiff.Module{}
	for _, p := range loaded {
		require.Empty(t, p.Errors)
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") && p.Types.Scope().Len() > 0 {
			module.Path, module.Packages = p.Module.Path, append(module.Packages, p.Types)
		}
	}
	require.NotEmpty(t, module.Packages)
	return module
}

func breaks(t *testing.T, oldDir, newDir string) (found []string) {
	for _, change := range apidiff.ModuleChanges(exported(t, oldDir), exported(t, newDir)).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

func TestProgramsWrittenForEachLevelStillCompile(t *testing.T) {
	checkout, err := harness.Checkout()
	require.NoError(t, err)
	levels, err := harness.Levels()
	require.NoError(t, err)
	require.NotEmpty(t, levels)
	release, err := harness.LastRelease()
	require.NoError(t, err)
	for _, level := range append(levels, release) {
		source, err := level.Source()
		require.NoError(t, err)
		require.Empty(t, breaks(t, source, checkout), "since commit %s, of level %d", level.Commit, level.Number)
	}
}

func TestABreakIsFoundAndAnAdditionIsNot(t *testing.T) {
	module := func(declarations string) string {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module sample\n"), 0o644))
		require.NoError(t, os.Mkdir(filepath.Join(dir, "broker"), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "broker", "broker.go"), []byte("package broker\n"+declarations), 0o644))
		return dir
	}
	old := module("func A() {}")
	require.Empty(t, breaks(t, old, module("func A() {}; func B() {}")))
	require.Len(t, breaks(t, old, module("func A(int) {}")), 1)
	require.Len(t, breaks(t, old, module("func B() {}")), 1)
}
