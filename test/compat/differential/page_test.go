//go:build compat

package differential_test

import (
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const pagePath = "../../../docs/reference/compatibility.md"

// page is what docs/reference/compatibility.md claims.
type page struct {
	versionRows [][]string
	listed      []*listedDifference
}

// listedDifference is a row of the table of deliberate differences.
type listedDifference struct {
	row      string
	columns  [5]*regexp.Regexp // API, case, field, Ikada's value, Kafka's value
	observed atomic.Bool
}

func readPage(t *testing.T) *page {
	text, err := os.ReadFile(pagePath)
	require.NoError(t, err)
	p := &page{versionRows: tableUnder(t, string(text), "APIs and versions")}
	for _, row := range tableUnder(t, string(text), "Deliberate differences") {
		listed := &listedDifference{row: strings.Join(row, " | ")}
		require.Len(t, row, len(listed.columns)+1, listed.row)
		require.NotEmpty(t, row[len(listed.columns)], "the reason for %s", listed.row)
		for i := range listed.columns {
			listed.columns[i] = cellPattern(row[i])
		}
		p.listed = append(p.listed, listed)
	}
	return p
}

// tableUnder returns the cells of the table in a section, without its head.
func tableUnder(t *testing.T, text, heading string) (rows [][]string) {
	_, section, found := strings.Cut(text, "\n## "+heading+"\n")
	require.True(t, found, "%s has no section %q", pagePath, heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if strings.HasPrefix(line, "|") {
			cells := strings.Split(strings.Trim(strings.TrimSpace(line), "|"), "|")
			for i := range cells {
				cells[i] = strings.TrimSpace(cells[i])
			}
			rows = append(rows, cells)
		}
	}
	require.GreaterOrEqual(t, len(rows), 2, "the table under %q", heading)
	return rows[2:]
}

// cellPattern reads alternatives that are separated by commas, in which * stands for any text.
func cellPattern(cell string) *regexp.Regexp {
	pattern := strings.NewReplacer("`", "", ", ", "|", `\*`, ".*").Replace(regexp.QuoteMeta(cell))
	return regexp.MustCompile("^(" + pattern + ")$")
}

func (p *page) lists(s step, d difference) bool {
rows:
	for _, listed := range p.listed {
		for i, value := range []string{s.api, s.label, d.field, d.ikada, d.kafka} {
			if !listed.columns[i].MatchString(value) {
				continue rows
			}
		}
		listed.observed.Store(true)
		return true
	}
	return false
}

func (p *page) unobserved() (rows []string) {
	for _, listed := range p.listed {
		if !listed.observed.Load() {
			rows = append(rows, listed.row)
		}
	}
	return rows
}
