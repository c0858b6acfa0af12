package version

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheManualListsEachChange(t *testing.T) {
	page, err := os.ReadFile("../../docs/guides/upgrades.md")
	require.NoError(t, err)
	plain := regexp.MustCompile("`|\\[|\\]\\([^)]*\\)").ReplaceAllString(string(page), "")

	var listed, want []string
	var heading string
	for line := range strings.Lines(plain) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
			heading = line
		} else if strings.HasPrefix(heading, "### Level") && strings.HasPrefix(line, "- ") {
			listed = append(listed, heading+" "+line)
		}
	}
	for _, c := range ChangesBetween(MinLevel, MaxLevel) {
		kind := map[bool]string{automatic: "what changes by itself", onRequest: "what is refused until then"}[c.Automatic]
		want = append(want, fmt.Sprintf("### Level %d: %s - %s: %s", c.Level, kind, c.Name, c.Summary))
	}
	require.Equal(t, want, listed)
}

func TestEachLevelHasItsOwnChanges(t *testing.T) {
	names := map[string]bool{}
	for level := MinLevel + 1; level <= MaxLevel; level++ {
		require.Empty(t, ChangesBetween(level, level))
		require.NotEmpty(t, ChangesBetween(level-1, level))
		for _, c := range ChangesBetween(level-1, level) {
			require.Equal(t, level, c.Level)
			names[c.Name] = true
		}
	}
	require.Len(t, names, len(changes))
}
