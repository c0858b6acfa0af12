package secret

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSealedDataOpensOnlyWithItsSecretAndPurpose(t *testing.T) {
	old, next, data := New(), New(), []byte("the source's password")
	sealed, err := Secrets{old, next}.Seal("login", data)
	require.NoError(t, err)
	require.NotContains(t, string(sealed), "password")
	again, err := Secrets{old}.Seal("login", data)
	require.NoError(t, err)
	require.NotEqual(t, sealed, again, "each has a nonce of its own")

	for wantOutdated, secrets := range map[bool]Secrets{false: {old}, true: {next, old}} {
		opened, outdated, err := secrets.Open("login", sealed)
		require.NoError(t, err)
		require.Equal(t, []any{data, wantOutdated}, []any{opened, outdated})
	}
	refused := func(secrets Secrets, purpose string, sealed []byte) {
		opened, _, err := secrets.Open(purpose, sealed)
		require.ErrorIs(t, err, ErrSealed)
		require.Nil(t, opened)
	}
	refused(Secrets{next}, "login", sealed)
	refused(nil, "login", sealed)
	refused(Secrets{old}, "another purpose", sealed)
	for i := range sealed {
		changed := slices.Clone(sealed)
		changed[i] ^= 1
		refused(Secrets{old}, "login", changed)
		refused(Secrets{old}, "login", sealed[:i])
	}
	_, err = Secrets{}.Seal("login", data)
	require.ErrorContains(t, err, "no secret")
}
