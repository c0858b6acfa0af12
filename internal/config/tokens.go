package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/jaas"
	"github.com/ikada-io/ikada/internal/keystore"
)

// OAuthBearer is the SASL mechanism with which clients present tokens.
const OAuthBearer = "OAUTHBEARER"

// Tokens says which tokens a listener accepts.
type Tokens struct {
	// KeySet is the address of the issuer's JWKS. Stores has the certificates for reading it over HTTPS.
	KeySet                       *url.URL
	Stores                       keystore.Stores
	Refresh, Backoff, MaxBackoff time.Duration
	// Issuer and Audiences are empty if any will do, and GroupsClaim is empty for no groups.
	Issuer                    string
	Audiences                 []string
	SubjectClaim, GroupsClaim string
	ClockSkew                 time.Duration
	// LoginLifetime takes the place of Protection.LoginLifetime for these logins.
	LoginLifetime time.Duration
}

// tokenScope follows a listener's name in the keys that Kafka applies to OAUTHBEARER alone.
const tokenScope = ".oauthbearer"

// withoutTokenScope returns the listener's name in a key such as listener.name.NAME.oauthbearer.KEY. inKey is
// what findRow takes for the name.
func withoutTokenScope(row *setting, inKey string) string {
	if row == maxReauth.setting || strings.HasPrefix(row.key(), tokenKeyPrefix) {
		return strings.TrimSuffix(inKey, tokenScope)
	}
	return inKey
}

// resolveTokens completes the protections of the listeners that offer OAUTHBEARER. The HTTP port accepts the
// tokens of the first one or, if there is none, those that the settings without a listener's prefix describe.
func (s *Settings) resolveTokens() error {
	var errs []error
	http := s.protections[HTTPListener]
	for _, l := range s.node.Listeners {
		p := s.protections[l.Name]
		if !slices.Contains(p.Mechanisms, OAuthBearer) {
			continue
		}
		own, _ := s.forListener(l.Name)
		own, _ = own.forListener(l.Name + tokenScope)
		options, optionsErr := s.tokenLoginOptions(l.Name)
		tokens, err := s.readTokens(own, "listener "+l.Name, options)
		p.Tokens, http.Tokens, errs = tokens, cmp.Or(http.Tokens, tokens), append(errs, optionsErr, err)
		if s.protections[l.Name] = p; p.TLS == nil {
			s.warnf("listener %s has no TLS, so OAUTHBEARER sends tokens in the clear", l.Name)
		}
	}
	switch {
	case len(errs) > 0: // Some listener offers OAUTHBEARER.
	case slices.Contains(saslMechanisms.Get(s), OAuthBearer) && keySetURL.Get(s) != "" && s.RequiresLogin():
		tokens, err := s.readTokens(s, "the HTTP port", nil)
		http.Tokens, errs = tokens, append(errs, err)
	case s.namesKeySet():
		s.warnf("the %s* settings have no effect, because no SASL listener has OAUTHBEARER in %s", tokenKeyPrefix, saslMechanisms.key())
	}
	s.protections[HTTPListener] = http
	return errors.Join(errs...)
}

// namesKeySet reports whether any source gives a JWKS, for all listeners or for one.
func (s *Settings) namesKeySet() bool {
	for _, l := range s.layers {
		for key, value := range l.values {
			if row, _ := findRow(key); row == keySetURL.setting && value != "" {
				return true
			}
		}
	}
	return false
}

// readTokens checks the settings in own, which are those of the named port.
func (s *Settings) readTokens(own *Settings, port string, loginOptions map[string]string) (*Tokens, error) {
	if keySetURL.Get(own) == "" {
		return nil, fmt.Errorf("%s offers OAUTHBEARER, and so needs %s; Ikada never accepts unsigned tokens", port, keySetURL.key())
	}
	t := &Tokens{
		Refresh: keySetRefresh.Get(own), Backoff: keySetBackoff.Get(own), MaxBackoff: keySetMaxBackoff.Get(own),
		Issuer: expectedIssuer.Get(own), Audiences: expectedAudience.Get(own), SubjectClaim: subjectClaim.Get(own), GroupsClaim: groupsClaim.Get(own),
		ClockSkew: clockSkew.Get(own), LoginLifetime: maxReauth.Get(own),
	}
	t.KeySet, _ = url.Parse(keySetURL.Get(own)) // Its kind has parsed it before.
	var errs [3]error
	t.Stores, errs[0] = endpointStores(loginOptions, keySetAuthorities.Get(own))
	const needs = "%s offers OAUTHBEARER, and so needs %s; to accept tokens %s, set %s=true"
	if t.Issuer == "" && !anyIssuer.Get(own) {
		errs[1] = fmt.Errorf(needs, port, expectedIssuer.key(), "of any issuer that has these keys", anyIssuer.key())
	}
	if len(t.Audiences) == 0 && !anyAudience.Get(own) {
		errs[2] = fmt.Errorf(needs, port, expectedAudience.key(), "that are meant for other services too", anyAudience.key())
	}
	if address, _ := netip.ParseAddr(t.KeySet.Hostname()); t.KeySet.Scheme == "http" && !address.IsLoopback() && t.KeySet.Hostname() != "localhost" {
		s.warnf("%s has no TLS, so whoever can alter that traffic can log in to %s as anyone", own.cite(keySetURL.setting), port)
	}
	return t, errors.Join(errs[:]...)
}

// tokenLoginOptions returns the options in a listener's JAAS setting for OAUTHBEARER.
func (s *Settings) tokenLoginOptions(listener string) (map[string]string, error) {
	for _, l := range s.layers {
		for _, key := range l.keys() {
			if !spells(key, listenerKeyPrefix+listener+tokenScope+"."+jaasKey) || l.values[key] == "" {
				continue
			}
			module, err := jaas.Parse(l.values[key])
			if err != nil {
				return nil, fmt.Errorf("invalid setting %s: %w", l.cite(key), err)
			}
			return module.Options, nil
		}
	}
	return nil, nil
}

// setsEndpointStores reports whether a key is such a JAAS setting, and has options for endpointStores.
func setsEndpointStores(key, value string) bool {
	if !strings.HasSuffix(key, tokenScope+"."+jaasKey) {
		return false
	}
	module, _ := jaas.Parse(value)
	stores, _ := endpointStores(module.Options, "")
	return stores.Trust.Given() || stores.Keys.Given()
}

// endpointStores returns the certificates for calling an identity provider. Kafka takes them from the ssl.*
// options of the JAAS entry. A PEM file of authorities replaces that trust store.
func endpointStores(loginOptions map[string]string, authorities string) (keystore.Stores, error) {
	options := staticLayer("in " + jaasKey)
	var errs []error
	for key, value := range loginOptions {
		if row := byKey[key]; row != nil && strings.HasPrefix(key, "ssl.") {
			options.set(key, value)
			errs = append(errs, options.checkValue(row, key))
		}
	}
	view := &Settings{layers: []layer{options}}
	view.evaluate()
	stores := view.stores()
	if authorities != "" {
		stores.Trust = keystore.Store{Files: []string{authorities}}
	}
	return stores, errors.Join(append(errs, view.checkStores())...)
}

const kafkaTokenPackage = "org.apache.kafka.common.security.oauthbearer."

// tokenValidators are the classes with which Kafka verifies tokens against a JWKS, as Ikada does anyway.
var tokenValidators = map[string][]string{
	"sasl.server.callback.handler.class": {
		kafkaTokenPackage + "OAuthBearerValidatorCallbackHandler", kafkaTokenPackage + "secured.OAuthBearerValidatorCallbackHandler",
	},
	tokenKeyPrefix + "jwt.validator.class": {kafkaTokenPackage + "DefaultJwtValidator", kafkaTokenPackage + "BrokerJwtValidator"},
}

// saslKey returns a sasl.* key without the listener and the mechanism that may precede it.
func saslKey(key string) string {
	if at := strings.LastIndex(key, ".sasl."); at >= 0 && strings.HasPrefix(key, listenerKeyPrefix) {
		return key[at+1:]
	}
	return key
}

// tokenValidatorAdvice is securityAdvice for a class that would verify tokens, and is empty for any other key.
func tokenValidatorAdvice(key string) string {
	if tokenValidators[saslKey(key)] == nil || !strings.Contains(key, "oauthbearer.") {
		return ""
	}
	return "Ikada runs no Java classes and never accepts unsigned tokens, so remove it, and set " + keySetURL.key()
}
