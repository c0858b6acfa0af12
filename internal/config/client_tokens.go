package config

import (
	"cmp"
	"fmt"

	"github.com/ikada-io/ikada/internal/keystore"
)

// TokenEndpoint is where a client gets its OAUTHBEARER tokens. The Client's User and Password are then the
// client ID and the client secret.
type TokenEndpoint struct {
	// URL is that of an identity provider's token endpoint, or of a file that holds a token.
	URL   string
	Scope string
	// Stores has the certificates for calling the endpoint.
	Stores keystore.Stores
}

// CheckTokenURL refuses a value that cannot be TokenEndpoint.URL. It does not quote it, since it may have a password.
func CheckTokenURL(namedBy, text string) error {
	if _, _, ok := endpointURL.parse(text); !ok {
		return fmt.Errorf("%s must be %s", namedBy, endpointURL.allowed)
	}
	return nil
}

// readTokenEndpoint takes the settings for the client credentials grant, under the names that the Java client
// (KIP-768, KIP-1139) or librdkafka has for them.
func (c *Client) readTokenEndpoint(values, jaas map[string]string) (err error) {
	const urlKey = tokenKeyPrefix + "token.endpoint.url"
	c.User = cmp.Or(values[tokenKeyPrefix+"client.credentials.client.id"], values[tokenKeyPrefix+"client.id"], jaas["clientId"])
	c.Password = cmp.Or(values[tokenKeyPrefix+"client.credentials.client.secret"], values[tokenKeyPrefix+"client.secret"], jaas["clientSecret"])
	c.Tokens.URL, c.Tokens.Scope = values[urlKey], cmp.Or(values[tokenKeyPrefix+"scope"], jaas["scope"])
	if c.Tokens.Stores, err = endpointStores(jaas, values["https.ca.location"]); err != nil || c.Tokens.URL == "" {
		return err
	}
	return CheckTokenURL(urlKey, c.Tokens.URL)
}
