package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/keystore"
)

// ErrNoPassword says that a user is named without one.
var ErrNoPassword = fmt.Errorf("the user needs a password, in --password-file or $%s", passwordVariable)

// security is the flags that say how to log in. Each has a variable.
type security struct {
	file, tls, authority, certificate, key, user, passwordFile, mechanism string
	tokenURL, scope, tokenAuthority                                       string
	// password has only a variable, since other users can read a command line.
	password string
}

var securityFlags = []string{
	"command-config", "tls", "tls-ca", "tls-cert", "tls-key", "user", "password-file", "sasl-mechanism", "oauth-token-url", "oauth-scope", "oauth-ca",
}

func (s *security) fields() []*string {
	return []*string{&s.file, &s.tls, &s.authority, &s.certificate, &s.key, &s.user, &s.passwordFile, &s.mechanism, &s.tokenURL, &s.scope, &s.tokenAuthority}
}

func (s *security) addFlags(flags *pflag.FlagSet) {
	for i, usage := range []string{
		"a Kafka client's properties `FILE`, for its bootstrap.servers and its security",
		"use TLS, trusting the system's authorities; implied by --tls-ca and --tls-cert",
		"PEM `FILE` with the authorities that sign the brokers' certificates",
		"PEM `FILE` with this client's certificate, and its key unless --tls-key is given",
		"PEM `FILE` with this client's private key",
		"log in as `NAME`, with the password in --password-file or $" + passwordVariable,
		"`FILE` with the password of --user",
		"`NAME` of the SASL mechanism: SCRAM-SHA-512, which is the default, SCRAM-SHA-256, PLAIN or OAUTHBEARER",
		"log in with a token from this `URL`, with --user and its password as client ID and secret; or file:/PATH of a token",
		"the `SCOPES` to ask for there, with spaces between them",
		"PEM `FILE` with the authorities that sign the certificate of --oauth-token-url",
	} {
		flags.StringVar(s.fields()[i], securityFlags[i], "", usage)
	}
	useTLS := flags.Lookup("tls")
	useTLS.NoOptDefVal, useTLS.Value = "true", boolean{useTLS.Value}
}

// boolean shows as one in help, and still tells false from unset.
type boolean struct{ pflag.Value }

func (boolean) Type() string { return "bool" }

func (s security) wantsTLS() bool {
	wanted, _ := strconv.ParseBool(s.tls)
	return wanted
}

// apply puts the settings on top of what a file has given.
func (s security) apply(c *config.Client) error {
	return errors.Join(s.resolveTLS(c), s.resolveLogin(c))
}

func (s security) resolveTLS(c *config.Client) error {
	wanted, err := strconv.ParseBool(cmp.Or(s.tls, strconv.FormatBool(c.TLS != nil || s.authority != "" || s.certificate != "")))
	switch {
	case err != nil:
		return fmt.Errorf("--tls and %s take true or false, not %q", variableOf("tls"), s.tls)
	case s.key != "" && s.certificate == "":
		return errors.New("--tls-key needs --tls-cert")
	case !wanted:
		c.TLS = nil
		return nil
	}
	if s.authority != "" {
		c.Stores.Trust = keystore.Store{Files: []string{s.authority}}
	}
	if s.certificate != "" {
		c.Stores.Keys = keystore.Store{Files: []string{s.certificate, cmp.Or(s.key, s.certificate)}}
		c.Stores.Keys.Files = slices.Compact(c.Stores.Keys.Files)
	}
	if c.TLS, err = c.Stores.Fill(cmp.Or(c.TLS, new(tls.Config))); err == nil && c.AnyHost {
		clientauth.AcceptAnyHost(c.TLS)
	}
	return err
}

func (s security) resolveLogin(c *config.Client) (err error) {
	if strings.Contains(s.user, ":") {
		return fmt.Errorf("--user and $%s take a name without a colon; the password goes in --password-file or $%s, "+
			"and a name that has a colon in the file of --command-config", variableOf("user"), passwordVariable)
	}
	c.User, c.Password = cmp.Or(s.user, c.User), cmp.Or(s.password, c.Password)
	c.Mechanism = strings.ToUpper(cmp.Or(s.mechanism, c.Mechanism))
	if s.passwordFile != "" {
		c.Password, err = config.ReadPassword("--password-file or $"+variableOf("password-file"), s.passwordFile)
	}
	switch {
	case err == nil && (c.Mechanism == config.OAuthBearer || s.tokenURL+s.scope+s.tokenAuthority != ""):
		return s.resolveTokens(c)
	case err != nil || c.User+c.Password+c.Mechanism == "":
		return err
	case c.User == "":
		return errors.New("a login needs --user, or a username in the file of --command-config")
	case c.Password == "":
		return ErrNoPassword
	}
	if c.Mechanism = cmp.Or(c.Mechanism, "SCRAM-SHA-512"); clientauth.Mechanism(c.Mechanism, c.User, c.Password) == nil {
		return fmt.Errorf("--sasl-mechanism %q must be SCRAM-SHA-512, SCRAM-SHA-256, PLAIN or OAUTHBEARER", c.Mechanism)
	}
	return nil
}

// resolveTokens completes a login with OAUTHBEARER.
func (s security) resolveTokens(c *config.Client) error {
	c.Mechanism = cmp.Or(c.Mechanism, config.OAuthBearer)
	c.Tokens.URL, c.Tokens.Scope = cmp.Or(s.tokenURL, c.Tokens.URL), cmp.Or(s.scope, c.Tokens.Scope)
	if s.tokenAuthority != "" {
		c.Tokens.Stores.Trust = keystore.Store{Files: []string{s.tokenAuthority}}
	}
	switch {
	case c.Mechanism != config.OAuthBearer:
		return fmt.Errorf("the --oauth-* flags and their variables are for OAUTHBEARER, but the mechanism is %q", c.Mechanism)
	case c.Tokens.URL == "":
		return errors.New("a login with OAUTHBEARER needs --oauth-token-url, or sasl.oauthbearer.token.endpoint.url in the file of --command-config")
	case !clientauth.IsTokenFile(c.Tokens.URL) && (c.User == "" || c.Password == ""):
		return fmt.Errorf("a token endpoint needs the client's ID in --user, and its secret in --password-file or $%s", passwordVariable)
	}
	return config.CheckTokenURL("--oauth-token-url", c.Tokens.URL)
}

// withoutTokens drops what only OAUTHBEARER uses.
func (s security) withoutTokens() security {
	s.tokenURL, s.scope, s.tokenAuthority = "", "", ""
	return s
}

// mechanism returns the SASL mechanism to log in with, or nil if there is no login.
func mechanism(c config.Client) (sasl.Mechanism, error) {
	if c.Mechanism == config.OAuthBearer {
		return clientauth.TokenMechanism(c.Tokens, c.User, c.Password)
	}
	return clientauth.Mechanism(c.Mechanism, c.User, c.Password), nil
}
