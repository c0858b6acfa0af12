package client

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/ikada-io/ikada/internal/config"
)

// This file ranks the sources of the connection settings. What is typed comes first: a flag, then
// the file that --command-config names. The environment only fills what those leave open: a
// variable, then the file that a variable names.

func variableOf(flag string) string {
	return config.ClientVariablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

var (
	passwordVariable = variableOf("password")
	fileVariable     = variableOf("command-config")
)

// resolve gives the bootstrap servers, and how to secure the connections.
func (f *Flags) resolve() (seeds []string, c config.Client, err error) {
	typed, environment := f.security, securityFromEnvironment()
	if typed.tls != "" && !typed.wantsTLS() && typed.authority+typed.certificate != "" {
		return nil, c, fmt.Errorf("--tls-ca and --tls-cert need TLS, but --tls is %q", typed.tls)
	}
	path := cmp.Or(typed.file, environment.file)
	if path != "" {
		if c, err = config.LoadClient(path); err != nil {
			return nil, c, err
		}
	}
	list, err := f.bootstrapServers(c, path)
	if err != nil {
		return nil, c, err
	}
	if typed.file != "" {
		environment = environment.leftOpenBy(c, typed.user)
	}
	err = typed.over(environment).apply(&c)
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), c, err
}

// bootstrapServers refuses a source that is present but empty, since the next one may name another cluster.
func (f *Flags) bootstrapServers(file config.Client, path string) (string, error) {
	variable, variableSet := os.LookupEnv(config.BootstrapServerVariable)
	_, fileVariableSet := os.LookupEnv(fileVariable)
	var list, source string
	switch {
	case f.bootstrap != "":
		return f.bootstrap, nil
	case file.HasBootstrap && (f.security.file != "" || !variableSet):
		list, source = file.Bootstrap, "bootstrap.servers in "+path
	case variableSet:
		list, source = variable, "$"+config.BootstrapServerVariable
	case fileVariableSet && path == "":
		source = "$" + fileVariable
	default:
		return config.DefaultAddress, nil
	}
	if strings.TrimSpace(list) == "" {
		return "", fmt.Errorf("%s is empty; give it a value, remove it, or name the cluster with -b", source)
	}
	return list, nil
}

func securityFromEnvironment() (s security) {
	for i, field := range s.fields() {
		*field = os.Getenv(variableOf(securityFlags[i]))
	}
	s.password = os.Getenv(passwordVariable)
	return s
}

// leftOpenBy drops the variables for whatever a file decides. A file's protocol also decides that
// there is no TLS or no login, which keeps one cluster's password from being sent to another.
func (s security) leftOpenBy(file config.Client, typedUser string) security {
	stated := file.Protocol != ""
	noTLS, noLogin := stated && file.TLS == nil, stated && file.Mechanism == "" && typedUser == ""
	if stated {
		s.tls = ""
	}
	if noTLS || file.Stores.Trust.Given() {
		s.authority = ""
	}
	if noTLS || file.Stores.Keys.Given() {
		s.certificate, s.key = "", ""
	}
	if noLogin || file.User != "" {
		s.user = ""
	}
	if noLogin || file.Mechanism != "" {
		s.mechanism = ""
	}
	// The file's secret goes to no identity provider but its own.
	if noLogin || file.Tokens.URL != "" || file.Mechanism != "" && file.Mechanism != config.OAuthBearer {
		s = s.withoutTokens()
	}
	// The file's password is not that of another user who is named by a flag.
	if noLogin || file.Password != "" && cmp.Or(typedUser, file.User) == file.User {
		s.password, s.passwordFile = "", ""
	}
	return s
}

// over fills what the flags leave open from the variables.
func (s security) over(environment security) security {
	if s.authority != "" || s.certificate != "" { // These flags imply TLS.
		environment.tls = ""
	}
	if s.certificate != "" && environment.certificate != "" { // That key belongs to the other certificate.
		environment.key = ""
	}
	if s.tls != "" && !s.wantsTLS() {
		environment.authority, environment.certificate, environment.key = "", "", ""
	}
	if s.tokenURL != "" { // This flag implies OAUTHBEARER.
		environment.mechanism = ""
	}
	if s.mechanism != "" && !strings.EqualFold(s.mechanism, config.OAuthBearer) {
		environment = environment.withoutTokens()
	}
	for i, field := range s.fields() {
		*field = cmp.Or(*field, *environment.fields()[i])
	}
	s.password = environment.password
	return s
}
