package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The files come from testdata/make.sh. The tests in test/compat/security check that Java trusts the same certificates.

// storeIn takes a file's name, and after it the store's password and the key's, with a space before each.
func storeIn(t testing.TB, described string) (Store, []byte) {
	fields := append(strings.Split(described, " "), "", "")
	s := Store{Files: []string{filepath.Join("testdata", fields[0])}, Password: fields[1], KeyPassword: fields[2]}
	data, err := s.Read()
	require.NoError(t, err)
	return s, data
}

func TestTheKeysInKafkasStores(t *testing.T) {
	for described, want := range map[string]string{
		"keys.jks secret key-secret": "both<ca",
		"keys.jks  key-secret":       "both<ca",
		"latin1.jks gehéim secret":   "both<ca",
		"combined.jks secret":        "both<ca",
		"combined.p12 secret":        "both<ca",
		"combined.p12 secret unused": "both<ca",
		"java8.p12 secret":           "both<ca",
		"openssl.p12 secret":         "both<ca",
		"negative.p12 secret":        "old<negative",
		"two-keys.jks secret":        "client<ca server<ca",
		"two-keys.p12 secret":        "client<ca server<ca",
		"same-key.p12 secret":        "both<ca again<other",
		"3des.pem  secret":           "both",
		"rc2.pem  secret":            "both",
		"sha512.pem  secret":         "both",
		"pbes2-3des.pem  secret":     "both",
		"scrypt.pem  secret":         "both",
	} {
		s, data := storeIn(t, described)
		identities, err := s.Identities(data)
		require.NoError(t, err, described)
		var chains []string
		for _, identity := range identities {
			chain, err := x509.ParseCertificates(slices.Concat(identity.Certificate...))
			require.NoError(t, err)
			require.True(t, isCertificateOf(identity.PrivateKey, chain[0]), described)
			chains = append(chains, strings.Join(namesOf(chain), "<"))
		}
		assert.ElementsMatch(t, strings.Fields(want), chains, described)
	}
}

func namesOf(certificates []*x509.Certificate) (names []string) {
	for _, c := range certificates {
		names = append(names, c.Subject.CommonName)
	}
	return names
}

func TestWhatKafkasStoresTrust(t *testing.T) {
	for described, want := range map[string]string{
		"trust.jks secret":             "ca negative",
		"trust.jks":                    "ca negative",
		"keys.jks secret":              "both",
		"combined.jks secret":          "both ca",
		"combined.p12 secret":          "both ca",
		"java8.p12 secret":             "both ca",
		"negative.p12 secret":          "old negative",
		"chain-untrusted.jks secret":   "both other",
		"chain-untrusted.p12 secret":   "both other",
		"two-keys.jks secret":          "client server ca",
		"two-keys.p12 secret":          "client server ca",
		"same-key.p12 secret":          "both again negative",
		"added-authority.p12 secret":   "both ca",
		"added-authorities.p12 secret": "both ca other",
		"openssl.p12 secret":           "both",
		"bundle.pem":                   "ca negative other",
	} {
		s, data := storeIn(t, described)
		f, err := s.formatOf(data)
		require.NoError(t, err)
		certificates, err := f.authorities(s, data)
		require.NoError(t, err, described)
		assert.ElementsMatch(t, strings.Fields(want), namesOf(certificates), described)
	}
}

func TestARefusalNamesItsTrueCause(t *testing.T) {
	for described, want := range map[string]string{
		"keys.jks hunter2 key-secret": "its password is wrong",
		"keys.jks secret":             `its entry "both": the key is encrypted, and ssl.key.password does not open it`,
		"keys.jks secret hunter2":     "ssl.key.password does not open it",
		"keys.jks hunter2€":           "ISO 8859-1",
		"keys.jceks secret":           "JCEKS format; convert it with keytool",
		"trust.jks secret":            "it has no private key",
		"two-keys.p12 hunter2":        "its password is wrong",
		"two-keys.p12":                "it needs a password",
		"java8.p12":                   "it needs a password",
		"sha384.p12 secret":           "its MAC cannot be checked",
		"unmarked.p12 secret":         "it has no private key",
		"3des.pem  hunter2":           "ssl.key.password does not open it",
		"3des.pem":                    "ssl.key.password does not open it",
		"sha512.pem  hunter2":         "ssl.key.password does not open it",
		"scrypt.pem  hunter2":         "ssl.key.password does not open it",
		"camellia.pem  secret":        "unsupported cipher",
		"md5-des.pem  secret":         "PBE-MD5-DES, which is unsafe; encrypt it again with openssl",
		"traditional.pem  secret":     "traditional encryption",
		"short.pem":                   "RSA key of 512 bits, which is unsafe",
		"dsa.pem":                     "such as DSA",
		"dsa-encrypted.pem  secret":   "such as DSA",
		"dsa.jks secret":              "such as DSA",
	} {
		s, data := storeIn(t, described)
		_, err := s.Identities(data)
		if assert.ErrorContains(t, err, want, described) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	for described, want := range map[string]string{
		"trust.jks hunter2": "its password is wrong", "combined.p12 hunter2": "its password is wrong", "unmarked.p12 secret": "none is marked as trusted",
	} {
		s, data := storeIn(t, described)
		_, err := s.Authorities(data)
		assert.ErrorContains(t, err, want, described)
	}
}

func TestACertificateThatIsSignedWithSHA1IsRefusedForThat(t *testing.T) {
	keys, _ := storeIn(t, "sha1.pem")
	trust, _ := storeIn(t, "ca.pem")
	config, err := Stores{keys, trust}.Fill(new(tls.Config))
	require.NoError(t, err)
	_, err = config.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: config.ClientCAs})
	require.ErrorContains(t, err, "insecure algorithm ECDSA-SHA1")
}

func TestAProgramThatRefusesNegativeSerialNumbersIsToldWhatToDo(t *testing.T) {
	t.Setenv("GODEBUG", "x509negativeserial=0")
	s, data := storeIn(t, "bundle.pem")
	_, err := s.Authorities(data)
	require.ErrorContains(t, err, "certificate number 2: x509: negative serial number; a Go program accepts one with")
}

func TestOneFileServesBothSidesOfMutualTLS(t *testing.T) {
	for file, want := range map[string][2]string{
		"two-keys.p12": {"server", "client"}, "two-keys.jks": {"server", "client"}, "java8.p12": {"both", "both"}, "negative.p12": {"old", "old"},
	} {
		s, _ := storeIn(t, file+" secret")
		server, err := NewServer(Stores{s, s}, &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true}, nil)
		require.NoError(t, err)
		config, err := Stores{s, s}.Fill(&tls.Config{ServerName: "localhost"})
		require.NoError(t, err)
		near, far := net.Pipe()
		dialled, accepted, done := tls.Client(near, config), tls.Server(far, server.Config()), make(chan error)
		go func() {
			defer far.Close()
			done <- accepted.Handshake()
		}()
		assert.NoError(t, dialled.Handshake(), file)
		require.NoError(t, near.Close())
		require.NoError(t, <-done, file)
		shown := func(to *tls.Conn) string { return to.ConnectionState().PeerCertificates[0].Subject.CommonName }
		assert.Equal(t, want, [2]string{shown(dialled), shown(accepted)}, file)
	}
}

func TestOfSeveralKeysTheValidOneThatLastsLongestComesFirst(t *testing.T) {
	valid := func(from, to time.Duration) tls.Certificate {
		return tls.Certificate{Leaf: &x509.Certificate{NotBefore: time.Now().Add(from * time.Hour), NotAfter: time.Now().Add(to * time.Hour)}}
	}
	expired, old, renewed, early := valid(-9, -1), valid(-9, 1), valid(-1, 9), valid(1, 99)
	require.Equal(t, []tls.Certificate{renewed, old, early}, fittest([]tls.Certificate{expired, early, old, renewed}, x509.ExtKeyUsageServerAuth))
	require.Equal(t, []tls.Certificate{expired}, fittest([]tls.Certificate{expired}, x509.ExtKeyUsageServerAuth))
}

func TestADamagedStoreIsRefusedOrGivesTheSameKey(t *testing.T) {
	for _, name := range []string{"combined.jks", "openssl.p12"} {
		s, data := storeIn(t, name+" secret")
		want, err := s.Identities(data)
		require.NoError(t, err)
		// These bytes have the structure that this package reads itself.
		for at := range 90 {
			for _, damaged := range [][]byte{data[:at], slices.Concat(data[:at], []byte{data[at] ^ 0x81}, data[at+1:])} {
				if identities, err := s.Identities(damaged); err == nil {
					require.Equal(t, want, identities, "%s at %d", name, at)
				}
			}
		}
	}
}
