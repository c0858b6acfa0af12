package harness

import (
	"crypto/x509/pkix"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
)

// AuthorityFile is the PEM file by which clients trust a cluster with TLS.
func (c *Cluster) AuthorityFile() string { return filepath.Join(c.dir, "ca.pem") }

// encrypt makes the certificates and settings for Options.TLS. The listener keeps the name PLAINTEXT, and only
// its protocol changes.
func (c *Cluster) encrypt() error {
	authority := testcert.NewAuthority("harness")
	identity, keys, secretFile := authority.Issue(pkix.Name{CommonName: "broker"}), filepath.Join(c.dir, "broker.pem"), filepath.Join(c.dir, "cluster.secret")
	settings := map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SSL,CONTROLLER:PLAINTEXT", "inter.broker.listener.name": "PLAINTEXT",
		"ssl.keystore.type": "PEM", "ssl.keystore.location": keys, "ssl.truststore.type": "PEM", "ssl.truststore.location": c.AuthorityFile(),
	}
	if c.System == Ikada {
		settings["cluster.secret.file"] = secretFile
	}
	maps.Copy(settings, c.settings)
	c.settings, c.ClientTLS = settings, authority.Client()
	return errors.Join(
		os.WriteFile(c.AuthorityFile(), []byte(authority.CertificatePEM()), 0o600),
		os.WriteFile(keys, []byte(identity.KeyPEM()+identity.CertificatePEM()), 0o600),
		os.WriteFile(secretFile, []byte(secret.New()), 0o600))
}
