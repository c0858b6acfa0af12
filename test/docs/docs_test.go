// Package docs_test checks the manual against itself and against the source files: links lead
// somewhere, quoted messages exist, and lists that the manual shares with tests agree. It starts
// no broker. The tests that run the manual's commands are in test/cluster and test/deploy.
package docs_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// repository is the checkout. All paths in these tests are relative to its root.
var repository = os.DirFS("../..")

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	require.NoError(t, err)
	return string(text)
}

// filesUnder lists the files in the directories whose names end in the suffix.
func filesUnder(t *testing.T, suffix string, dirs ...string) (names []string) {
	t.Helper()
	for _, dir := range dirs {
		require.NoError(t, fs.WalkDir(repository, dir, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.HasSuffix(name, suffix) {
				names = append(names, name)
			}
			return err
		}))
	}
	require.NotEmpty(t, names)
	return names
}

// productDirs hold the source of the ikada binary.
var productDirs = []string{"broker", "cmd", "internal", "metadata", "raftfsm", "replication", "storage"}

// pages lists the manual's Markdown files.
func pages(t *testing.T) []string {
	return append(filesUnder(t, ".md", "docs"), "README.md", "CONTRIBUTING.md", "CHANGELOG.md")
}

// captures returns the first group of each match of the pattern.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

var codeBlock = regexp.MustCompile("(?s)```.*?```")

// prose returns a page without its code blocks, in which a # starts no heading.
func prose(t *testing.T, page string) string { return codeBlock.ReplaceAllString(read(t, page), "") }

// links returns the targets of a page's relative links and images, as paths from the root with any #anchor.
func links(t *testing.T, page string) (targets []string) {
	for _, link := range captures(`\]\(([^)\s]+)\)`, prose(t, page)) {
		if strings.HasPrefix(link, "#") {
			targets = append(targets, page+link)
		} else if !strings.Contains(link, "://") {
			targets = append(targets, path.Join(path.Dir(page), link))
		}
	}
	return targets
}

var notInAnchor = regexp.MustCompile(`[^\w -]`)

// anchorOf returns the anchor that GitHub gives a heading.
func anchorOf(heading string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
}

// assertResolves checks that the target's file exists, and has a heading for the target's #anchor if there is one.
func assertResolves(t *testing.T, citedIn, target string) {
	t.Helper()
	name, anchor, hasAnchor := strings.Cut(target, "#")
	if _, err := fs.Stat(repository, name); !assert.NoError(t, err, "cited in %s", citedIn) || !hasAnchor {
		return
	}
	matches := func(heading string) bool { return anchorOf(heading) == anchor }
	assert.True(t, slices.ContainsFunc(captures(`(?m)^#+ (.+)$`, prose(t, name)), matches), "%s cites %s, which has no such heading", citedIn, target)
}

// firstColumn returns the first cell of each row of the tables in the text whose first column has this title.
func firstColumn(t *testing.T, text, title string) (cells []string) {
	for _, rows := range captures(`(?m)^\| `+title+` \|.*\n\|-.*\n((?:\|.*\n)+)`, text) {
		cells = append(cells, captures(`(?m)^\| (.*?) \|`, rows)...)
	}
	require.NotEmpty(t, cells, "tables that begin with %q", title)
	return cells
}

func TestLinksResolve(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, target := range links(t, page) {
			assertResolves(t, page, target)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	t.Parallel()
	const index = "docs/README.md"
	assert.Subset(t, append(links(t, index), index), filesUnder(t, ".md", "docs"))
}

func TestPagesThatTheSourceCitesExist(t *testing.T) {
	t.Parallel()
	sources := slices.Concat(filesUnder(t, ".go", append(productDirs, "test")...), filesUnder(t, "", "deploy"), []string{"Makefile", "Dockerfile"})
	// A message may name a section too, as in: 'Some heading' in the page.
	citation := regexp.MustCompile(`(?:['"]([A-Z][\w ]+)['"] in )?(docs/[\w/-]+\.md(?:#[\w-]+)?)`)
	for _, source := range sources {
		text := read(t, source)
		if !strings.Contains(text, "docs/") {
			continue
		}
		for _, match := range citation.FindAllStringSubmatch(text, -1) {
			heading, target := match[1], match[2]
			if heading != "" {
				target += "#" + anchorOf(heading)
			}
			assertResolves(t, source, target)
		}
	}
}

func TestSourcePathsThatTheManualCitesExist(t *testing.T) {
	t.Parallel()
	pattern := "[` ](?:\\./)?((?:" + strings.Join(productDirs, "|") + `|test|deploy)/[\w/.-]*\w)`
	for _, page := range pages(t) {
		if page == "CHANGELOG.md" { // It also describes earlier releases.
			continue
		}
		for _, cited := range captures(pattern, read(t, page)) {
			assertResolves(t, page, cited)
		}
	}
}

// An operator searches the manual for the text of a message, so rewording one must update the page.
func TestQuotedMessagesOccurInTheSource(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	for _, name := range filesUnder(t, ".go", productDirs...) {
		if !strings.HasSuffix(name, "_test.go") {
			source.WriteString(read(t, name))
		}
	}
	// A long message is written as "one part " + "and the next".
	joined := regexp.MustCompile(`" ?\+\s*"`).ReplaceAllString(source.String(), "")
	for _, page := range []string{"docs/guides/troubleshooting.md", "docs/guides/identity.md"} {
		for _, cell := range firstColumn(t, read(t, page), "Message") {
			for _, message := range captures("`([^`]+)`", cell) {
				assert.True(t, strings.Contains(joined, message), "%s quotes %q, which is in no source file", page, message)
			}
		}
	}
}

// The differential test proves that the data is true, and this one that the page explains all of it and nothing else.
func TestTheCompatibilityPageExplainsEachKnownDifference(t *testing.T) {
	t.Parallel()
	var known map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(read(t, "test/compat/differential/testdata/known_differences.json")), &known))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(known)), firstColumn(t, read(t, "docs/reference/compatibility.md"), "Situation"))
}
