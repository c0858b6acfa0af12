package client

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/ikada-io/ikada/cmd/ikada/internal/contextfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/config"
)

// This file ranks the sources of the connection settings. What is typed comes first: a flag, then
// the file that --command-config names. The environment only fills what those leave open: a
// variable, then the file that a variable names. contexts.go says when a context takes their place.

func variableOf(flag string) string {
	return config.ClientVariablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

var (
	passwordVariable = variableOf("password")
	fileVariable     = variableOf("command-config")
)

// connection is what the sources say. They are read once for a command, so that all of its connections go to one
// cluster whatever changes meanwhile, and so that a password may come from a pipe.
type connection struct {
	seeds  []string
	access config.Client
	choice Choice
	// clusterID is the only cluster that is accepted, unless it is empty.
	clusterID string
}

func (f *Flags) connection() (*connection, error) {
	if f.resolved == nil && f.unresolved == nil {
		if f.resolved, f.unresolved = f.resolve(); f.unresolved == nil && f.warnings != nil {
			output.Report(f.warnings(), f.resolved.choice.Overruled)
		}
	}
	return f.resolved, f.unresolved
}

func (f *Flags) resolve() (*connection, error) {
	if typed := f.security; typed.tls != "" && !typed.wantsTLS() && typed.authority+typed.certificate != "" {
		return nil, fmt.Errorf("--tls-ca and --tls-cert need TLS, but --tls is %q", typed.tls)
	}
	if f.context == "" && f.bootstrap == "" && f.security.file != "" {
		return f.resolveTypedFile()
	}
	choice, saved, err := f.choose()
	if err != nil {
		return nil, err
	}
	if saved == nil {
		return f.resolveWithoutContext(choice)
	}
	list, access, err := f.resolveContext(saved)
	if err != nil {
		return nil, choice.explain(err)
	}
	conn := &connection{seeds: SplitAddresses(list), access: access, choice: choice}
	if id := saved[contextfile.ClusterIDKey]; id != contextfile.AnyCluster {
		conn.clusterID = id
	}
	return conn, nil
}

// resolveTypedFile is for --command-config without -b. A file that has no address does not say which cluster it is
// for, so it is refused where a context would otherwise apply.
func (f *Flags) resolveTypedFile() (*connection, error) {
	conn, err := f.resolveWithoutContext(Choice{})
	if err != nil || conn.access.HasBootstrap {
		return conn, err
	}
	var saved contextfile.Context
	if conn.choice, saved, err = f.choose(); err == nil && saved != nil {
		err = fmt.Errorf("the file of --command-config has no bootstrap.servers, and cannot go with the context %q; name the cluster with -b", conn.choice.Name)
	}
	return conn, err
}

func (f *Flags) resolveWithoutContext(choice Choice) (_ *connection, err error) {
	var c config.Client
	typed, environment := f.security, securityFromEnvironment()
	path := cmp.Or(typed.file, environment.file)
	if path != "" {
		if c, err = config.LoadClient(path); err != nil {
			return nil, err
		}
	}
	list, err := f.bootstrapServers(c, path)
	if err != nil {
		return nil, err
	}
	if typed.file != "" {
		environment = environment.leftOpenBy(c, typed.user)
	}
	err = typed.over(environment).apply(&c)
	return &connection{seeds: SplitAddresses(list), access: c, choice: choice}, err
}

// SplitAddresses splits a list of bootstrap servers at its commas and white space.
func SplitAddresses(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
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
