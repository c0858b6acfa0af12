package records

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadJSON(t *testing.T) {
	for line, want := range map[string]string{
		`hello`:                           `it is no record such as`,
		`{"key":"k"}`:                     `it has no "value"`,
		`[{"value":1}]`:                   `it is a JSON array`,
		`{`:                               `on one line`,
		`{"value":1,"headers":{"a":"b"}}`: `"headers" must be an array`,
		`{"value":1,"partition":"2"}`:     `"partition" cannot be this string`,
		`null`:                            `it has no "value"`,
		`{"vaule":"v"}`:                   `unknown field "vaule"`,
		`{"value":"a"}{"value":"b"}`:      `one record per line`,
		"{\"value\":\"\xff\"}":            `not UTF-8`,
		`{"value":"!","value_encoding":"base64"}`: `illegal base64`,
		`{"value":{},"value_encoding":"base64"}`:  `must be a string`,
		`{"value":"00","value_encoding":"hex"}`:   `must be "base64"`,
		`{"value":"v","headers":[{"value":"x"}]}`: `a header has no key`,
	} {
		_, err := FromJSON([]byte(line))
		assert.ErrorContains(t, err, want, line)
	}
}

func TestAJSONValueIsWrittenWithoutChangingIt(t *testing.T) {
	for value, want := range map[string][]byte{
		`{ "b": 12345678901234567890, "a": 1.10, "b": "<é \u00e9>" }`: []byte(`{"b":12345678901234567890,"a":1.10,"b":"<é \u00e9>"}`),
		`[1, null]`: []byte(`[1,null]`), `7`: []byte(`7`), `"null"`: []byte(`null`), `""`: {}, ` null `: nil,
	} {
		record, err := FromJSON([]byte(`{"key":` + value + `,"value":` + value + `}`))
		require.NoError(t, err)
		assert.Equal(t, want, record.Key, value)
		assert.Equal(t, want, record.Value, value)
	}
}
