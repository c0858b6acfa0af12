// Package clientauth says how a Kafka client inside Ikada, a command or a link, secures its connections and logs in.
package clientauth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/keystore"
)

// Mechanism returns the SASL mechanism of that name, or nil if there is none.
func Mechanism(name, user, password string) sasl.Mechanism {
	switch name {
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism()
	default:
		return nil
	}
}

// AcceptAnyHost turns off host name verification. The certificate must still come from a trusted authority.
func AcceptAnyHost(c *tls.Config) {
	c.InsecureSkipVerify = true
	c.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: c.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}

// Credentials are a client's security settings with the contents of its files, so that another machine can use
// them. The zero value is plaintext without a login. A link stores them, hence the CBOR keys.
type Credentials struct {
	TLS        bool   `json:"tls,omitempty" cbor:"1,keyasint,omitempty"`
	MinVersion uint16 `json:"min_version,omitempty" cbor:"2,keyasint,omitempty"`
	MaxVersion uint16 `json:"max_version,omitempty" cbor:"3,keyasint,omitempty"`
	AnyHost    bool   `json:"any_host,omitempty" cbor:"4,keyasint,omitempty"`
	Trust      Store  `json:"trust,omitzero" cbor:"5,keyasint,omitzero"`
	Keys       Store  `json:"keys,omitzero" cbor:"6,keyasint,omitzero"`
	Mechanism  string `json:"mechanism,omitempty" cbor:"7,keyasint,omitempty"`
	User       string `json:"user,omitempty" cbor:"8,keyasint,omitempty"`
	Password   string `json:"password,omitempty" cbor:"9,keyasint,omitempty"`
}

// Store is the contents of a keystore.Store.
type Store struct {
	Data        []byte `json:"data,omitempty" cbor:"1,keyasint,omitempty"`
	Password    string `json:"password,omitempty" cbor:"2,keyasint,omitempty"`
	KeyPassword string `json:"key_password,omitempty" cbor:"3,keyasint,omitempty"`
}

func (s Store) open() keystore.Store {
	return keystore.Store{Text: string(s.Data), Password: s.Password, KeyPassword: s.KeyPassword}
}

// Read reads the files that a client's settings name, and checks that they can be used.
func Read(c config.Client) (Credentials, error) {
	credentials := Credentials{Mechanism: c.Mechanism, User: c.User, Password: c.Password}
	if c.Mechanism == config.OAuthBearer {
		return credentials, errors.New("a link cannot log in with OAUTHBEARER; give it a user with a password, or a client certificate")
	}
	if c.Mechanism != "" && (c.User == "" || c.Password == "") {
		return credentials, errors.New("a login needs a username and a password, in sasl.jaas.config or in sasl.username and sasl.password")
	}
	if c.TLS == nil {
		return credentials, nil
	}
	if _, err := c.Stores.Fill(c.TLS); err != nil {
		return credentials, err
	}
	trust, trustErr := c.Stores.Trust.Read()
	keys, keysErr := c.Stores.Keys.Read()
	credentials.TLS, credentials.MinVersion, credentials.MaxVersion, credentials.AnyHost = true, c.TLS.MinVersion, c.TLS.MaxVersion, c.AnyHost
	credentials.Trust = Store{Data: trust, Password: c.Stores.Trust.Password}
	credentials.Keys = Store{Data: keys, Password: c.Stores.Keys.Password, KeyPassword: c.Stores.Keys.KeyPassword}
	return credentials, errors.Join(trustErr, keysErr)
}

// HasSecret reports whether there is a password or a private key.
func (c Credentials) HasSecret() bool {
	return c.Password+c.Trust.Password+c.Keys.Password+c.Keys.KeyPassword != "" || len(c.Keys.Data) > 0
}

// Open returns the TLS configuration and the SASL mechanism, either of which may be nil.
func (c Credentials) Open() (secured *tls.Config, login sasl.Mechanism, err error) {
	if login = Mechanism(c.Mechanism, c.User, c.Password); login == nil && c.Mechanism != "" {
		return nil, nil, fmt.Errorf("there is no SASL mechanism %.100q", c.Mechanism)
	}
	if !c.TLS {
		return nil, login, nil
	}
	secured, err = keystore.Stores{Trust: c.Trust.open(), Keys: c.Keys.open()}.Fill(&tls.Config{MinVersion: c.MinVersion, MaxVersion: c.MaxVersion})
	if err == nil && c.AnyHost {
		AcceptAnyHost(secured)
	}
	return secured, login, err
}
