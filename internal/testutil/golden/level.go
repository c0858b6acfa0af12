package golden

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
)

// levelsPage has the table that gives the commit at which each cluster level was frozen.
const levelsPage = "docs/guides/upgrades.md"

// Path returns where a file of the repository is, given its path from the repository's root.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, levelsPage)); err == nil {
			return filepath.Join(dir, name)
		}
		require.NotEqual(t, dir, filepath.Dir(dir), "no directory above the test's has "+levelsPage)
		dir = filepath.Dir(dir)
	}
}

// isFrozen reports whether the manual gives a commit for the level.
func isFrozen(t testing.TB, level int32) bool {
	t.Helper()
	page, err := os.ReadFile(Path(t, levelsPage))
	require.NoError(t, err)
	return regexp.MustCompile(fmt.Sprintf("(?m)^\\| %d \\| `[0-9a-f]{8,40}` \\|", level)).Match(page)
}

// RequireOpenLevel fails the test if the newest cluster level is frozen, and so takes no new format.
func RequireOpenLevel(t testing.TB) {
	t.Helper()
	if isFrozen(t, version.MaxLevel) {
		t.Fatalf("%s says that cluster level %d is frozen; raise version.MaxLevel first", levelsPage, version.MaxLevel)
	}
}
