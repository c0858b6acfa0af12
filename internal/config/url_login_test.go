package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRefusalOfAURLWithAPasswordDoesNotShowIt(t *testing.T) {
	for _, key := range []string{keySetURL.key(), "listener.name.plaintext." + keySetURL.key()} {
		_, err := Load(Sources{Overrides: map[string]string{key: "https://app:hunter2@idp.example/keys"}})
		require.ErrorContains(t, err, "has no password in it")
		require.NotContains(t, err.Error(), "hunter2")
	}
}
