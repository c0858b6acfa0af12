//go:build history

// Package released_test checks that whatever the last release's manual shows is still there, or has an upgrade step in
// CHANGELOG.md. It compares the reference pages of both, which other tests keep true to the code.
package released_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestWhatTheReleasedManualShowsRemainsOrHasAnUpgradeStep(t *testing.T) {
	checkout, err := harness.Checkout()
	require.NoError(t, err)
	release, err := harness.LastRelease()
	require.NoError(t, err)
	source, err := release.Source()
	require.NoError(t, err)
	steps := upgradeSteps(readFile(t, filepath.Join(checkout, "CHANGELOG.md")))

	for name, kind := range map[string]struct {
		read  func(page string) entries
		pages []string
		// examples fail the test if a page's layout changes so that nothing is read from it.
		examples []entry
	}{
		"commands": {
			commands, []string{"cli.md"},
			[]entry{{"consume", "--from"}, {"consume", "-b"}, {"consume", "offset"}, {name: "IKADA_CLIENT_PASSWORD"}},
		},
		"settings": {
			settings, []string{"configuration.md"},
			[]entry{{name: "cluster.join"}, {name: "retention.ms"}, {name: "log.retention.hours"}},
		},
		"metrics": {metrics, []string{"metrics.md", "monitoring.md"}, []entry{{"ikada_brokers", "state"}}},
		"routes":  {routes, []string{"monitoring.md"}, []entry{{name: "/health/ready"}}},
	} {
		t.Run(name, func(t *testing.T) {
			released := kind.read(page(t, source, kind.pages))
			for _, example := range kind.examples {
				require.Contains(t, released, example)
			}
			if found := breaks(released, kind.read(page(t, checkout, kind.pages)), steps); len(found) > 0 {
				t.Errorf("restore these, or name them under \"What changes\" in CHANGELOG.md:\n%s", strings.Join(found, "\n"))
			}
		})
	}
}

func TestABreakIsFoundUnlessAStepOfThisReleaseNamesIt(t *testing.T) {
	released := commands("## ikada read\n`{key, value}`\n  -n, --count N   how many (default 1)\n      --all   all\n## ikada write\n")
	current := commands("## ikada read\n`{key}`\n      --count N   how many (default 2)\n")
	const table = "\n| What changes | What to do |\n|---|---|\n"
	steps := upgradeSteps("# Changelog\n## Unreleased" + table +
		"| `ikada read --all` is gone | Use `write` |\n| `read --counter` is gone | Wait |\n\n- `write` is faster.\n" +
		"## Earlier" + table + "| `write` is gone | Wait |\n")
	require.Equal(t, []string{
		`read --count had "(default 1)" and has "(default 2)"`,
		"read -n is gone",
		"read value is gone",
		"write is gone",
	}, breaks(released, current, steps))
}

// upgradeSteps returns what each upgrade step in the changelog's newest section says has changed.
func upgradeSteps(changelog string) (changes []string) {
	eachRow(heading.Split(changelog, 3)[1], func(header, cells []string) {
		if header[0] == "What changes" {
			changes = append(changes, cells[0])
		}
	})
	return changes
}

// breaks describes the released entries that are gone or differ, and that no upgrade step names.
func breaks(released, current entries, steps []string) (found []string) {
	for e, before := range released {
		now, exists := current[e]
		if exists && now == before || slices.ContainsFunc(steps, e.isNamedIn) {
			continue
		}
		what := strings.TrimSpace(e.name + " " + e.part)
		if exists {
			found = append(found, fmt.Sprintf("%s had %q and has %q", what, before, now))
		} else {
			found = append(found, what+" is gone")
		}
	}
	slices.Sort(found)
	return found
}

func (e entry) isNamedIn(step string) bool {
	quotes := func(name string) bool {
		return regexp.MustCompile("`(?:[^` ]+ )*" + regexp.QuoteMeta(name) + "(?:[ =][^` ]+)*`").MatchString(step)
	}
	return quotes(e.name) && (e.part == "" || quotes(e.part))
}
