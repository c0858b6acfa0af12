//go:build history

package released_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// An entry is one thing that a reference page shows. Its name is a command, a setting or a metric. Its part, if it has
// one, is a flag or a JSON field of that command, or a label of that metric.
type entry struct{ name, part string }

// entries maps each entry to what else must stay the same, such as its default.
type entries map[entry]string

var (
	heading     = regexp.MustCompile(`(?m)^## `)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w),|   ) (--[\w-]+).*?(\(default .*\))?$`)
	jsonObject  = regexp.MustCompile("`\\{([^}]*)\\}`")
	word        = regexp.MustCompile(`\w+`)
	variable    = regexp.MustCompile(`\bIKADA_(?:BOOTSTRAP|CLIENT|CONTEXT)(?:_[A-Z]+)*\b`)
	quotedName  = regexp.MustCompile("`([a-z][a-z0-9._]*)`")
	quotedRoute = regexp.MustCompile("`(/(?:health|metrics|debug)[a-z/]*)`")
)

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// page reads the first of the named pages that a source tree has. It looks in each folder of the manual, because pages
// have moved between releases.
func page(t *testing.T, root string, names []string) string {
	for _, name := range names {
		for _, pattern := range []string{name, "*/" + name} {
			found, err := fs.Glob(os.DirFS(filepath.Join(root, "docs")), pattern)
			require.NoError(t, err)
			if len(found) > 0 {
				return readFile(t, filepath.Join(root, "docs", found[0]))
			}
		}
	}
	require.FailNow(t, "a page is missing", "the manual in %s has none of %v", root, names)
	return ""
}

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// eachRow calls visit with the header and the cells of each row of the page's tables.
func eachRow(page string, visit func(header, cells []string)) {
	var header []string
	for line := range strings.Lines(page) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		switch {
		case !strings.HasPrefix(line, "|"):
			header = nil
		case header == nil:
			header = cells
		case !strings.HasPrefix(line, "|--"):
			visit(header, cells)
		}
	}
}

// commands returns each command with its flags and JSON fields, and the variables of the client commands.
func commands(page string) entries {
	found, sections := entries{}, map[string]string{}
	for _, section := range heading.Split(page, -1) {
		title, body, _ := strings.Cut(section, "\n")
		sections[title] = body
	}
	for title, body := range sections {
		name, ok := strings.CutPrefix(title, "ikada ")
		if !ok {
			continue
		}
		found[entry{name: name}] = ""
		if strings.Contains(body, "Takes the connection flags.") {
			body += sections["Connection flags"]
		}
		for _, flag := range flagLine.FindAllStringSubmatch(body, -1) {
			found[entry{name, flag[2]}] = strings.TrimSuffix(flag[3], "(default [])")
			if flag[1] != "" {
				found[entry{name, flag[1]}] = flag[2]
			}
		}
		for _, field := range word.FindAllString(strings.Join(captures(jsonObject, body), " "), -1) {
			found[entry{name, field}] = ""
		}
	}
	for _, name := range variable.FindAllString(page, -1) {
		found[entry{name: name}] = ""
	}
	return found
}

// settings returns each name of each setting, with its default.
func settings(page string) entries {
	found := entries{}
	eachRow(page, func(header, cells []string) {
		if column := max(slices.Index(header, "Default"), slices.Index(header, "Value")); column > 0 {
			for _, name := range captures(quotedName, strings.Join(cells[:column], " ")) {
				found[entry{name: name}] = cmp.Or(found[entry{name: name}], cells[column])
			}
		}
	})
	return found
}

// metrics returns each metric with its labels.
func metrics(page string) entries {
	found := entries{}
	eachRow(page, func(header, cells []string) {
		if header[0] != "Metric" {
			return
		}
		for _, name := range captures(quotedName, cells[0]) {
			found[entry{name: name}] = ""
			for _, label := range captures(quotedName, cells[1]) {
				found[entry{name, label}] = ""
			}
		}
	})
	return found
}

// routes returns the paths of the HTTP port that probes and tools ask for.
func routes(page string) entries {
	found := entries{}
	for _, path := range captures(quotedRoute, page) {
		found[entry{name: path}] = ""
	}
	return found
}
