package jaas

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOptions(t *testing.T) {
	for options, want := range map[string]map[string]string{
		``:                                      {},
		` a="1" b='2' c=x-3.y_z `:               {"a": "1", "b": "2", "c": "x-3.y_z"},
		"\r\n\ta = \"\"\n":                      {"a": ""},
		`a="1"b="2" a="3"`:                      {"a": "3", "b": "2"},
		`a="; b='c' /* d */" "user_e@f g"="é"`:  {"a": "; b='c' /* d */", "user_e@f g": "é"},
		`a="\"\\\q\n\t\101\351\401\8"`:          {"a": "\"\\q\n\tAé 18"},
		"/* a=1 */ b=2 // c=3\n d=4 / e=5\n":    {"b": "2", "d": "4"},
		`a=/bare+base64/== user_a.b-c=password`: {"a": "/bare+base64/==", "user_a.b-c": "password"},
	} {
		m, err := Parse("org.example.Module Required " + options + "; // done")
		require.NoError(t, err, options)
		require.Equal(t, Module{"org.example.Module", want}, m, options)
	}
}

func TestRefusalsNameTheCauseAndQuoteNothing(t *testing.T) {
	for text, want := range map[string]string{
		``:                                      "must begin with",
		`hunter2`:                               "must begin with",
		`required a=hunter2;`:                   "must begin with",
		`M required a=hunter2`:                  "does not end with a semicolon",
		`M required a=b hunter2;`:               "option number 2",
		`M required a="hunter2;`:                "option number 1",
		"M required a=\"hunter2\n\";":           "option number 1",
		`M required hunter2=;`:                  "option number 1",
		`M required =hunter2;`:                  "option number 1",
		`M required a=b;hunter2;`:               "after its semicolon",
		`M required; N required a = "hunter2";`: "only one login module",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
