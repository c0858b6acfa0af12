package records

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTextIsFoundInAnyPartAndLetterCase(t *testing.T) {
	record := &kgo.Record{Key: []byte("Ann"), Value: []byte("\xff\x00ΟΔΌΣ École"), Headers: []kgo.RecordHeader{{Key: "Trace", Value: []byte("AB-12")}}}
	for text, want := range map[string]bool{"": true, "aNN": true, "οδός éCOLE": true, "trace": true, "b-1": true, "ecole": false, "traceab": false, "\ufffd": false} {
		assert.Equal(t, want, NewMatcher(nil, text).Matches(record), text)
	}
	assert.False(t, NewMatcher([]byte("Bob"), "ann").Matches(record))
}

func TestTextIsFoundAnywhereInALongValue(t *testing.T) {
	m := NewMatcher(nil, "école")
	for before := foldBytes - 8; before < foldBytes+2; before++ {
		assert.True(t, m.Matches(&kgo.Record{Value: []byte(strings.Repeat("x", before) + "ÉCOLE")}), before)
	}
}

func TestAKeyMustBeExact(t *testing.T) {
	keys := [][]byte{nil, {}, []byte("7"), []byte(" 7"), []byte("a"), []byte("A")}
	for i, wanted := range keys {
		for j, key := range keys {
			assert.Equal(t, i == j || wanted == nil, NewMatcher(wanted, "").Matches(&kgo.Record{Key: key}), "%q in %q", wanted, key)
		}
	}
}

func TestParseKey(t *testing.T) {
	for typed, want := range map[[2]string]string{
		{" 7", ""}: " 7", {"", "text"}: "", {"", "hex"}: "", {"0x00FF", "hex"}: "\x00\xff", {" 00 ff ", "hex"}: "\x00\xff", {"AP8=", "base64"}: "\x00\xff", {"AP8", "base64"}: "\x00\xff",
	} {
		key, err := ParseKey(typed[0], typed[1])
		require.NoError(t, err)
		assert.Equal(t, []byte(want), key, typed)
	}
	for _, typed := range [][2]string{{"0", "hex"}, {"zz", "hex"}, {"!", "base64"}, {"7", "utf16"}} {
		_, err := ParseKey(typed[0], typed[1])
		assert.ErrorContains(t, err, typed[1])
	}
}
