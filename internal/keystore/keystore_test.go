//go:debug x509negativeserial=1
package keystore

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/ikada-io/ikada/internal/testutil/testcert"
)

func TestKeyStores(t *testing.T) {
	authority, unrelated := testcert.NewAuthority("authority"), testcert.NewAuthority("unrelated")
	own := authority.Issue(pkix.Name{CommonName: "broker"})
	text := own.KeyPEM() + own.CertificatePEM() + authority.CertificatePEM()
	archive, err := pkcs12.Modern.Encode(own.Key, own.Certificate, []*x509.Certificate{unrelated.Certificate, authority.Certificate}, "secret")
	require.NoError(t, err)
	der, err := pkcs8.MarshalPrivateKey(own.Key, []byte("secret"), nil)
	require.NoError(t, err)
	encrypted := string(pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der})) + own.CertificatePEM() + authority.CertificatePEM()

	for name, test := range map[string]struct {
		store         Store
		data, refusal string
	}{
		"PEM":                   {Store{}, text, ""},
		"PEM from Windows":      {Store{Type: PEM}, "\uFEFF" + strings.ReplaceAll(text, "\n", " \r\n"), ""},
		"PEM on one line":       {Store{}, strings.ReplaceAll(text, "\n", ""), ""},
		"an encrypted key":      {Store{KeyPassword: "secret"}, encrypted, ""},
		"PKCS#12":               {Store{Password: "secret"}, string(archive), ""},
		"PKCS#12 called JKS":    {Store{Type: JKS, Password: "secret"}, string(archive), ""},
		"a wrong key password":  {Store{KeyPassword: "hunter2"}, encrypted, "ssl.key.password does not open it"},
		"a wrong password":      {Store{Password: "hunter2"}, string(archive), "its password is wrong"},
		"damaged JKS":           {Store{}, jksMagic + "rest", "the JKS file is damaged"},
		"damaged PKCS#12":       {Store{Password: "secret"}, string(archive[:100]), "or it is damaged"},
		"PEM called PKCS#12":    {Store{Type: PKCS12}, text, "it is PEM, but"},
		"another one's key":     {Store{}, unrelated.KeyPEM() + own.CertificatePEM(), "does not match"},
		"a certificate, no key": {Store{}, own.CertificatePEM(), "found a certificate rather than a key"},
	} {
		identities, err := test.store.Identities([]byte(test.data))
		if test.refusal != "" {
			require.ErrorContains(t, err, test.refusal, name)
			require.NotContains(t, err.Error(), "hunter2")
			continue
		}
		require.NoError(t, err, name)
		require.Equal(t, [][]byte{own.Certificate.Raw, authority.Certificate.Raw}, identities[0].Certificate, name)
	}
}

func TestTrustStores(t *testing.T) {
	first, second := testcert.NewAuthority("first"), testcert.NewAuthority("second")
	archive, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{first.Certificate, second.Certificate}, "secret")
	require.NoError(t, err)
	for _, data := range []string{string(archive), "# two\n" + first.CertificatePEM() + second.CertificatePEM()} {
		pool, err := Store{Password: "secret"}.Authorities([]byte(data))
		require.NoError(t, err)
		_, err = second.Issue(pkix.Name{CommonName: "client"}).Certificate.Verify(x509.VerifyOptions{Roots: pool})
		require.NoError(t, err)
	}
	_, err = Store{}.Authorities([]byte(first.KeyPEM()))
	require.ErrorContains(t, err, "there are none")
}
