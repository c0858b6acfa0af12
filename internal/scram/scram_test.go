package scram

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheExampleOfRFC7677(t *testing.T) {
	decode := func(text string) []byte {
		data, err := base64.StdEncoding.DecodeString(text)
		require.NoError(t, err)
		return data
	}
	const nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	const authMessage = "n=user,r=rOprNGfwEbeRWgbNEkqO,r=" + nonce + ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096,c=biws,r=" + nonce
	salt, proof := decode("W22ZaJ0SNY7soEsUEjb6gQ=="), decode("dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=")

	m, _ := Find(1)
	salted, err := m.SaltPassword("pencil", salt, 4096)
	require.NoError(t, err)
	storedKey, serverKey := m.Keys(salted)
	require.True(t, m.VerifyProof(storedKey, authMessage, proof))
	require.Equal(t, decode("6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="), m.HMAC(serverKey, authMessage))
	require.True(t, m.PasswordCheck("pencil", salt, 4096)(storedKey))

	require.False(t, m.VerifyProof(storedKey, authMessage+"x", proof))
	require.False(t, m.VerifyProof(storedKey, authMessage, proof[1:]))
	require.False(t, m.VerifyProof(nil, authMessage, proof))
	require.False(t, m.PasswordCheck("pen", salt, 4096)(storedKey))
	require.False(t, m.PasswordCheck("pencil", salt, 4096)(nil))
}
