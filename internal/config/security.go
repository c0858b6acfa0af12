package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/keystore"
)

// Protection is the TLS and SASL configuration of one listener.
type Protection struct {
	// TLS is nil for a listener without. It lacks the certificates, which are in Stores.
	TLS     *tls.Config
	Stores  keystore.Stores
	Mapping Mapping
	// Mechanisms is nil for a listener without SASL.
	Mechanisms []string
	// PlainUsers has the passwords from the listener's JAAS setting, by user. If it is nil, PLAIN admits the cluster's users.
	PlainUsers map[string]string
	// LoginLifetime is 0 for that of the connection.
	LoginLifetime time.Duration
	// Tokens is nil for a listener without OAUTHBEARER.
	Tokens *Tokens
}

// HTTPListener stands for the HTTP port. No other listener's name is in lower case.
const HTTPListener = "http"

// RequiresLogin says whether some clients must say who they are, or are subject to ACLs.
func (s *Settings) RequiresLogin() bool {
	for _, p := range s.protections {
		if p.Mechanisms != nil || p.TLS != nil && p.TLS.ClientAuth != tls.NoClientCert {
			return true
		}
	}
	return authorizer.Get(s)
}

// Protection returns the TLS and SASL configuration of one of the Node's listeners, or of
// HTTPListener.
func (s *Settings) Protection(listener string) Protection { return s.protections[listener] }

// ProtectedPorts returns the names that Protection takes, with HTTPListener last.
func (s *Settings) ProtectedPorts() (names []string) {
	for _, l := range s.node.Listeners {
		names = append(names, l.Name)
	}
	return append(names, HTTPListener)
}

// Authorization reports whether ACLs are enforced, which principals are super users, and whether a
// resource without ACLs is open to everyone.
func (s *Settings) Authorization() (enabled bool, supers []string, unlistedIsOpen bool) {
	supers = slices.Clone(superUsers.Get(s))
	if name := adminUser.Get(s); name != "" {
		supers = append(supers, "User:"+name)
	}
	return authorizer.Get(s), supers, allowUnlisted.Get(s)
}

func (s *Settings) resolveSecurity() error {
	s.protections = map[string]Protection{}
	errs := []error{s.checkListenerKeys(), s.checkAdministrator()}
	someTLS := httpTLS.Get(s)
	if someTLS {
		s.protections[HTTPListener] = Protection{TLS: s.tlsConfig(), Stores: s.stores()}
		if errs = append(errs, s.checkStores()); !s.stores().Keys.Given() {
			errs = append(errs, fmt.Errorf("%s needs %s", s.cite(httpTLS.setting), keystoreLocation.key()))
		}
	}
	for _, l := range s.node.Listeners {
		p, err := s.resolveProtection(l.Name)
		errs = append(errs, err)
		p.PlainUsers, err = s.resolvePlainUsers(l.Name, p.Mechanisms)
		s.protections[l.Name], errs = p, append(errs, err)
		someTLS = someTLS || p.TLS != nil
	}
	errs = append(errs, s.resolveTokens())
	if stores := s.stores(); !someTLS && (stores.Keys.Given() || stores.Trust.Given()) {
		s.warnf("the ssl.* settings have no effect, because no listener uses SSL or SASL_SSL")
	}
	if enabled, supers, _ := s.Authorization(); !enabled && len(supers) > 0 {
		s.warnf("every client may do everything, whoever is a super user; set %s=standard for ACLs to apply", authorizer.key())
	}
	return errors.Join(errs...)
}

func (s *Settings) resolveProtection(listener string) (p Protection, err error) {
	protocol, _ := s.protocolOf(listener)
	own, ownLayers := s.forListener(listener)
	if strings.HasPrefix(protocol, "SASL") {
		p.Mechanisms, p.LoginLifetime = saslMechanisms.Get(own), maxReauth.Get(own)
	}
	if !strings.HasSuffix(protocol, "SSL") {
		if slices.Contains(p.Mechanisms, "PLAIN") {
			s.warnf("listener %s has no TLS, so PLAIN sends passwords in the clear", listener)
		}
		return p, nil
	}
	p.TLS, p.Stores, p.Mapping = own.tlsConfig(), own.stores(), principalMapping.Get(own)
	p.TLS.ClientAuth = sslClientAuth.Get(own)
	if o, _ := own.given(sslClientAuth.setting); p.Mechanisms != nil && o.depth >= ownLayers && p.TLS.ClientAuth != tls.NoClientCert {
		p.TLS.ClientAuth = tls.NoClientCert
		s.notef("listener %s asks for no client certificates, as in Kafka; %s%s.%s would",
			listener, listenerKeyPrefix, strings.ToLower(listener), sslClientAuth.key())
	}
	switch {
	case !p.Stores.Keys.Given():
		err = fmt.Errorf("listener %s uses %s, and so needs %s", listener, protocol, keystoreLocation.key())
	case p.TLS.ClientAuth != tls.NoClientCert && !p.Stores.Trust.Given():
		// The system's authorities would let in the owner of any public certificate.
		err = fmt.Errorf("listener %s has %s, and so needs %s", listener, own.cite(sslClientAuth.setting), truststoreLocation.key())
	}
	return p, cmp.Or(own.checkStores(), err)
}

func (s *Settings) tlsConfig() *tls.Config {
	versions := slices.DeleteFunc(slices.Clone(sslProtocols.Get(s)), func(version uint16) bool { return version == 0 })
	return &tls.Config{MinVersion: slices.Min(versions), MaxVersion: slices.Max(versions), DynamicRecordSizingDisabled: true}
}

func (s *Settings) stores() keystore.Stores {
	files := func(paths ...string) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
	}
	return keystore.Stores{
		Keys: keystore.Store{
			Type: keystoreType.Get(s), Files: files(keystoreLocation.Get(s), keystoreKeyFile.Get(s)), Text: keystoreKey.Get(s) + keystoreChain.Get(s),
			Password: keystorePassword.Get(s), KeyPassword: keyPassword.Get(s),
		},
		Trust: keystore.Store{
			Type: truststoreType.Get(s), Files: files(truststoreLocation.Get(s)), Text: truststoreText.Get(s), Password: truststorePassword.Get(s),
		},
	}
}

func (s *Settings) checkStores() error {
	for name, store := range map[string]keystore.Store{"key": s.stores().Keys, "trust": s.stores().Trust} {
		if store.Text != "" && len(store.Files) > 0 {
			return fmt.Errorf("the %s store is given both as %s and as PEM text; remove one", name, store)
		}
	}
	return nil
}
