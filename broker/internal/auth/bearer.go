package auth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// OAuthBearer is the name of the SASL mechanism in which the client sends a token (RFC 7628, KIP-255).
const OAuthBearer = "OAUTHBEARER"

// ErrTokenUndecided is for a token that may be good, but cannot be checked at present.
var ErrTokenUndecided = errors.New("the broker cannot get the keys of the token's issuer")

// Token is what a verified token says about its bearer.
type Token struct {
	Subject string
	// Groups are bare names, without the prefix of a principal.
	Groups []string
	// Expires is when a session with the token ends.
	Expires time.Time
	// Withdrawn reports whether the token's issuer has stopped publishing the key that signed it.
	Withdrawn func() bool
}

// GroupPrincipals returns the token's groups as Caller.Groups has them.
func (t Token) GroupPrincipals() (principals []string) {
	for _, group := range t.Groups {
		principals = append(principals, groupPrefix+group)
	}
	slices.Sort(principals)
	return slices.Compact(principals)
}

// StepBearer is Step for OAUTHBEARER, whose only message holds a token for verify.
func (e *Exchange) StepBearer(message string, verify func(token string) (Token, error)) error {
	actAs, text, err := parseBearerMessage(message)
	if err != nil {
		return err
	}
	token, err := verify(text)
	if e.User = token.Subject; err != nil {
		return err
	}
	switch {
	case e.User == "" || len(e.User) > MaxNameBytes:
		return fmt.Errorf("the token's subject must have 1 to %d bytes", MaxNameBytes)
	case Principal(e.User) == Anonymous || e.User == metadata.Wildcard:
		return fmt.Errorf("the token's subject %s has a meaning of its own in ACLs", e.User)
	case actAs != "" && actAs != e.User && unescapeName.Replace(actAs) != e.User:
		return errImpersonation
	}
	e.Done, e.Session = true, Session{Token: token}
	return nil
}

// BearerMessage returns the message with which a client presents a token.
func BearerMessage(token string) string { return "n,,\x01auth=Bearer " + token + "\x01\x01" }

var errBearerMessage = errors.New("the OAUTHBEARER message is garbled, asks for channel binding, or has no bearer token")

// parseBearerMessage returns the authorization ID and the token. The message is a GS2 header and then pairs
// of a key and a value, each ended by the byte 1, and one more such byte. The pairs other than auth are
// extensions (KIP-342). Nothing signs them, so they are skipped.
func parseBearerMessage(message string) (actAs, token string, err error) {
	header, pairs, _ := strings.Cut(message, ",\x01")
	flag, authorization, hasBoth := strings.Cut(header, ",")
	pairs, ended := strings.CutSuffix(pairs, "\x01\x01")
	if !hasBoth || !ended || flag != "n" && flag != "y" || authorization != "" && !hasValue(authorization, "a=") {
		return "", "", errBearerMessage
	}
	for pair := range strings.SplitSeq(pairs, "\x01") {
		key, value, isPair := strings.Cut(pair, "=")
		if !isPair {
			return "", "", errBearerMessage
		} else if key != "auth" {
			continue
		}
		scheme, text, _ := strings.Cut(value, " ")
		if token != "" || !strings.EqualFold(scheme, "Bearer") {
			return "", "", errBearerMessage
		}
		token = strings.TrimSpace(text)
	}
	if token == "" {
		return "", "", errBearerMessage
	}
	return strings.TrimPrefix(authorization, "a="), token, nil
}

// BearerChallenge returns the JSON with which OAUTHBEARER reports a failure. The client acknowledges it, and
// is then sent the error itself.
func BearerChallenge(cause error) []byte {
	challenge, _ := json.Marshal(map[string]string{"status": "invalid_token", "error_description": cause.Error()}) // Text always encodes.
	return challenge
}
