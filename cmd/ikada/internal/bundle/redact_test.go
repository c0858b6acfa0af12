package bundle

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://ann:p@ss@idp.example/keys": refused`:                             `Get "https://[hidden]@idp.example/keys": refused`,
		`{"url":"https://idp.example/keys?a=1\u0026key=hunter2","n":1}`:                `{"url":"https://idp.example/keys?[hidden]","n":1}`,
		`the token eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln is wrong`:                 `the token [hidden] is wrong`,
		`"-----BEGIN EC PRIVATE KEY-----\nTUlJ+/\nRQ==\n-----END EC PRIVATE KEY-----"`: `"[hidden]-----END EC PRIVATE KEY-----"`,
		`SASL_SSL://broker1:9092 for ann@example.com, or not?`:                         `SASL_SSL://broker1:9092 for ann@example.com, or not?`,
	} {
		assert.Equal(t, want, string(redact([]byte(text))))
	}
}

func TestRedactedJSONIsValid(t *testing.T) {
	pieces := []string{"://", "@", "?", "&", `"`, `\`, "\n", " ", "n", "u0026", "eyJhbGciOiJI", ".", "-----BEGIN PRIVATE KEY-----", "\x00"}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		encoded, err := json.Marshal([]string{text, text})
		require.NoError(t, err)
		require.True(t, json.Valid(redact(encoded)), "%s", redact(encoded))
	})
}
