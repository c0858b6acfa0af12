package harness

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// These are the name and the password of the administrator of a cluster with Options.Logins.
const AdminUser, AdminPassword = "admin", "admin-secret"

// Login returns the SASL mechanism with which a franz-go client logs in as a user.
func Login(user, password string) sasl.Mechanism {
	return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
}

// ClientVariables are the environment variables with which the ikada command gets past the cluster's TLS and logins.
func (c *Cluster) ClientVariables() (variables []string) {
	if c.ClientTLS != nil {
		variables = append(variables, "IKADA_CLIENT_TLS_CA="+c.AuthorityFile())
	}
	if c.ClientLogin != nil {
		variables = append(variables, "IKADA_CLIENT_USER="+AdminUser, "IKADA_CLIENT_PASSWORD_FILE="+c.passwordFile())
	}
	return variables
}

func (c *Cluster) passwordFile() string { return filepath.Join(c.dir, "admin.password") }

// requireLogins makes the settings for Options.Logins.
func (c *Cluster) requireLogins() error {
	settings := map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_SSL", "authorizer.class.name": "standard",
		"cluster.admin.user": AdminUser, "cluster.admin.password.file": c.passwordFile(),
	}
	maps.Copy(settings, c.settings)
	c.settings, c.ClientLogin = settings, Login(AdminUser, AdminPassword)
	return os.WriteFile(c.passwordFile(), []byte(AdminPassword), 0o600)
}
