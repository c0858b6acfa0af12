package config

import (
	"net/url"
	"time"
)

// tokenKeyPrefix begins the keys of the OAUTHBEARER mechanism.
const tokenKeyPrefix = "sasl.oauthbearer."

var (
	endpointURL = anyText.where("a URL that begins with https://, http:// or file:/, and has no password in it", func(text string) bool {
		u, err := url.Parse(text)
		switch {
		case err != nil || u.User != nil:
			return false
		case u.Scheme == "file":
			return u.Path != "" && (u.Host == "" || u.Host == "localhost")
		}
		return (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
	})
	claimName = anyText.where("the name of a claim", func(text string) bool { return text != "" })
)

// How tokens are verified. A listener may have its own value of each.
var (
	keySetURL = define(sectionListener, tokenKeyPrefix+"jwks.endpoint.url", orNone(endpointURL), "",
		"Where the identity provider publishes the keys that sign its tokens, as a JWKS. OAUTHBEARER needs it.")
	keySetAuthorities = define(sectionListener, tokenKeyPrefix+"jwks.endpoint.ca.location", orNone(fileName), "",
		"A PEM file with the authorities that sign that server's certificate, in place of the system's. Kafka has no such setting.")
	keySetRefresh = define(sectionListener, tokenKeyPrefix+"jwks.endpoint.refresh.ms", longMillis(100), "3600000",
		"How often the keys are read again. A token with an unknown key has them read at once, and a file is read at least every 5 seconds.")
	keySetBackoff = define(sectionListener, tokenKeyPrefix+"jwks.endpoint.retry.backoff.ms", longMillis(1), "100",
		"The pause after the keys could not be read. It doubles with each failure.")
	keySetMaxBackoff = define(sectionListener, tokenKeyPrefix+"jwks.endpoint.retry.backoff.max.ms", longMillis(1), "10000",
		"The longest such pause.")
	expectedIssuer = define(sectionListener, tokenKeyPrefix+"expected.issuer", anyText, "",
		"What a token's `iss` claim must be, exactly.")
	expectedAudience = define(sectionListener, tokenKeyPrefix+"expected.audience", listOf(anyText), "",
		"A token's `aud` claim must have one of these.")
	anyIssuer = define(sectionListener, tokenKeyPrefix+"allow.unverified.issuer", boolean, "false",
		"Whether the expected issuer may be left unset, so that any is accepted.")
	anyAudience = define(sectionListener, tokenKeyPrefix+"allow.unverified.audience", boolean, "false",
		"Whether the expected audience may be left unset, so that tokens for other services are accepted too.")
	subjectClaim = define(sectionListener, tokenKeyPrefix+"sub.claim.name", claimName, "sub",
		"The claim with the user's name.")
	groupsClaim = define(sectionListener, tokenKeyPrefix+"groups.claim.name", anyText, "groups",
		"The claim with the user's groups, which ACLs name as `Group:NAME`. Empty turns groups off. Kafka has no such setting.")
	clockSkew = define(sectionListener, tokenKeyPrefix+"clock.skew.seconds", duration(size(0), time.Second), "30",
		"How far the identity provider's clock may differ from the broker's.")
)
