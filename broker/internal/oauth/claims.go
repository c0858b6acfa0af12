package oauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
)

const (
	// maxGroups bounds the work of each ACL check.
	maxGroups = 1000
	// lastSecond is in the year 2200. Later times count as this one, so that no duration overflows.
	lastSecond = 7_258_118_400
)

// claims is a token's payload.
type claims map[string]any

// readClaims checks the payload of a token whose signature is good.
func readClaims(payload []byte, settings *config.Tokens, now time.Time) (token auth.Token, err error) {
	var c claims
	if json.Unmarshal(payload, &c) != nil {
		return token, errors.New("the token's claims are not a JSON object")
	}
	token.Subject, _ = c.find(settings.SubjectClaim).(string)
	if token.Expires, err = c.sessionEnd(now, settings.ClockSkew); err != nil {
		return token, err
	}
	issuer, _ := c["iss"].(string)
	audiences, _ := texts(c["aud"])
	switch isExpected := func(audience string) bool { return slices.Contains(settings.Audiences, audience) }; {
	case settings.Issuer != "" && issuer != settings.Issuer:
		return token, fmt.Errorf("the token's issuer %.200q is not sasl.oauthbearer.expected.issuer", issuer)
	case len(settings.Audiences) > 0 && !slices.ContainsFunc(audiences, isExpected):
		return token, fmt.Errorf("the token's audience %.200q is not in sasl.oauthbearer.expected.audience", strings.Join(audiences, ","))
	case token.Subject == "":
		return token, fmt.Errorf("the token has no text in the claim %q (sasl.oauthbearer.sub.claim.name)", settings.SubjectClaim)
	case settings.GroupsClaim != "":
		token.Groups, err = c.groups(settings.GroupsClaim)
	}
	return token, err
}

// find returns the claim of that name or, if there is none, follows the name's dots into nested objects.
func (c claims) find(name string) any {
	if value, found := c[name]; found {
		return value
	}
	var value any = map[string]any(c)
	for part := range strings.SplitSeq(name, ".") {
		object, _ := value.(map[string]any)
		value = object[part]
	}
	return value
}

// sessionEnd checks that the token is valid now, and returns when a session with it ends. That is when it
// expires, unless it is being accepted only thanks to the clock skew.
func (c claims) sessionEnd(now time.Time, skew time.Duration) (time.Time, error) {
	expires, hasExpiry := instant(c["exp"])
	starts, hasStart := instant(c["nbf"])
	switch {
	case !hasExpiry:
		return expires, errors.New("the token has no time in the claim exp, and so would never expire")
	case !hasStart && c["nbf"] != nil:
		return expires, errors.New("the token's claim nbf is not a time")
	case hasStart && starts.After(now.Add(skew)):
		return expires, fmt.Errorf("the token is not valid until %s", starts.Format(time.RFC3339))
	case now.Before(expires):
		return expires, nil
	case now.Before(expires.Add(skew)):
		return expires.Add(skew), nil
	}
	return expires, fmt.Errorf("the token expired at %s", expires.Format(time.RFC3339))
}

// groups reads the claim with the bearer's groups. It fails if they cannot all be known, because a missing
// one might be the subject of an ACL that denies.
func (c claims) groups(name string) ([]string, error) {
	const remedy = "sasl.oauthbearer.groups.claim.name names that claim, and may be empty"
	value := c.find(name)
	// An issuer may replace a long list by a reference to it (OpenID Connect's distributed claims).
	references, _ := c["_claim_names"].(map[string]any)
	groups, ok := texts(value)
	if scopes, isText := value.(string); isText && (name == "scope" || name == "scp") {
		groups = strings.Fields(scopes)
	}
	switch {
	case value == nil && (references[name] != nil || name == "groups" && c["hasgroups"] != nil):
		return nil, fmt.Errorf("the issuer has left the claim %q out of the token, as it does for users with very many groups; %s", name, remedy)
	case !ok:
		return nil, fmt.Errorf("the token's claim %q is neither text nor a list of texts; %s", name, remedy)
	case len(groups) > maxGroups:
		return nil, fmt.Errorf("the token has %d groups, and the limit is %d", len(groups), maxGroups)
	}
	return groups, nil
}

// texts reads a claim that is absent, one string, or an array of strings.
func texts(value any) (all []string, ok bool) {
	if text, isText := value.(string); isText {
		return []string{text}, true
	}
	items, isList := value.([]any)
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		all = append(all, text)
	}
	return all, isList || value == nil
}

// instant reads a claim that is a number of seconds in Unix time.
func instant(value any) (time.Time, bool) {
	seconds, ok := value.(float64)
	return time.UnixMilli(int64(1000 * min(max(seconds, 0), lastSecond))).UTC(), ok
}
