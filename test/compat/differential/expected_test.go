//go:build compat

package differential_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	pagePath = "../../../docs/reference/compatibility.md"
	// knownDifferencesPath holds a JSON object. Each key is a situation in the page's tables of
	// deliberate differences, and its value lists the knownDifference entries that it explains.
	knownDifferencesPath = "testdata/known_differences.json"
)

// knownDifference describes fields of a response in which Ikada differs from Kafka on purpose.
// It covers a difference that matches all five of its patterns.
type knownDifference struct {
	API pattern `json:"api"`
	// Case is the label that a test gives to the request.
	Case  pattern `json:"case"`
	Field pattern `json:"field"`
	// Ikada and Kafka are the field's values in the two responses.
	Ikada pattern `json:"ikada"`
	Kafka pattern `json:"kafka"`

	situation string
	observed  atomic.Bool
}

// pattern is written as a JSON array of alternatives, in which * stands for any text.
type pattern struct{ *regexp.Regexp }

func (p *pattern) UnmarshalJSON(data []byte) error {
	var alternatives []string
	if err := json.Unmarshal(data, &alternatives); err != nil {
		return err
	}
	for i, text := range alternatives {
		alternatives[i] = strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*")
	}
	p.Regexp = regexp.MustCompile("^(" + strings.Join(alternatives, "|") + ")$")
	return nil
}

type knownDifferences []*knownDifference

func readKnownDifferences(t *testing.T) (known knownDifferences) {
	text, err := os.ReadFile(knownDifferencesPath)
	require.NoError(t, err)
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var bySituation map[string]knownDifferences
	require.NoError(t, decoder.Decode(&bySituation))
	for _, situation := range slices.Sorted(maps.Keys(bySituation)) {
		entries := bySituation[situation]
		require.NotEmpty(t, entries, situation)
		for _, entry := range entries {
			require.NotContains(t, []pattern{entry.API, entry.Case, entry.Field, entry.Ikada, entry.Kafka}, pattern{}, "%q lacks a pattern", situation)
			entry.situation = situation
			known = append(known, entry)
		}
	}
	return known
}

// covers reports whether the difference is a known one, and marks the first entry that matches it as observed.
func (known knownDifferences) covers(s step, d difference) bool {
	for _, entry := range known {
		if entry.API.MatchString(s.api) && entry.Case.MatchString(s.label) && entry.Field.MatchString(d.field) &&
			entry.Ikada.MatchString(d.ikada) && entry.Kafka.MatchString(d.kafka) {
			entry.observed.Store(true)
			return true
		}
	}
	return false
}

// unobserved describes the entries that have matched no difference.
func (known knownDifferences) unobserved() (described []string) {
	for _, entry := range known {
		if !entry.observed.Load() {
			described = append(described, fmt.Sprintf("%s: case %s, field %s", entry.situation, entry.Case, entry.Field))
		}
	}
	return described
}

// documentedVersions returns the cells of the page's table of APIs: key, name, Ikada's versions and Kafka's.
func documentedVersions(t *testing.T) [][]string {
	return documentedRows(t, `(?m)^\| (\d+) \| (\w+) \| (\S+) \| (\S+) \|$`)
}

// documentedAbsences returns the key and name of each API that the page gives a reason for not serving.
func documentedAbsences(t *testing.T) [][]string {
	return documentedRows(t, `(?m)^\| (\d+) \| (\w+) \| [^|\n]+ \|$`)
}

func documentedRows(t *testing.T, pattern string) (rows [][]string) {
	text, err := os.ReadFile(pagePath)
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		rows = append(rows, match[1:])
	}
	return rows
}
