package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"
)

func TestEscape(t *testing.T) {
	assert.Equal(t, `é "筏" \x1b[2J\t\n\xff\u009b\u202e`, Escape("é \"筏\" \x1b[2J\t\n\xff\u009b\u202e"))
}

func TestNoCellBreaksOutOfItsRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.OneOf(rapid.String(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })).Draw(t, "cell")
		var out strings.Builder
		cmd := &cobra.Command{}
		cmd.SetOut(&out)
		table := NewTable("A", "B")
		table.Add(cell, &cell)
		require.NoError(t, AddFlag(cmd).Print(nil, table))
		require.True(t, utf8.ValidString(out.String()))
		require.Equal(t, "\n\n", strings.Map(func(r rune) rune {
			if unicode.IsControl(r) {
				return r
			}
			return -1
		}, out.String()))
	})
}

func TestReport(t *testing.T) {
	var out strings.Builder
	Report(&out, errors.Join(errors.New("one\a"), errors.New("two")))
	assert.Equal(t, "ikada: one\\a\nikada: two\n", out.String())
}

func TestJSONKeepsTextButShowsNoControlCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\x7f\u009b\u202e\U000e0001"
		var out strings.Builder
		require.NoError(t, NewJSONEncoder(&out).Encode(text))
		line := strings.TrimSuffix(out.String(), "\n")
		require.Equal(t, Escape(line), line)
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(line), &decoded))
		require.Equal(t, text, decoded)
	})
}

func TestReportDropsADescriptionThatRepeatsItsCode(t *testing.T) {
	var text strings.Builder
	Report(&text, fmt.Errorf("%w: wrong password", kerr.SaslAuthenticationFailed))
	require.Equal(t, "ikada: SASL_AUTHENTICATION_FAILED: wrong password\n", text.String())
}
