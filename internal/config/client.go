package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/keystore"
	clustersecret "github.com/ikada-io/ikada/internal/secret"
)

// ClientVariablePrefix begins the variables that the client commands read, and brokers skip.
const ClientVariablePrefix = environmentPrefix + "CLIENT_"

// Client is what a Kafka client's properties say about reaching a cluster.
type Client struct {
	Bootstrap string
	// HasBootstrap is true if the file has bootstrap.servers, even with an empty value.
	HasBootstrap bool
	// Protocol is security.protocol as the file gives it, or empty if it does not.
	Protocol string
	// TLS is nil for none. It lacks the certificates, which are in Stores.
	TLS    *tls.Config
	Stores keystore.Stores
	// AnyHost accepts a trusted certificate whatever host it is for.
	AnyHost bool
	// Mechanism is empty for no SASL.
	Mechanism, User, Password string
	// Tokens is for OAUTHBEARER.
	Tokens TokenEndpoint
}

const bootstrapServersKey = "bootstrap.servers"

// isClientKey says whether a key looks like a client's setting. All of those but two have a dot.
func (l layer) isClientKey(key string) bool {
	return key == "acks" || key == "retries" || l.looksLikeSetting(key)
}

func isReadByClient(key string) bool {
	return matchesAny([]string{bootstrapServersKey, "security.protocol", "ssl.*", "sasl.*", "https.ca.location"}, key)
}

// LoadClient reads a file in the Java client's terms, or in librdkafka's. Keys that concern
// neither the addresses nor security are skipped.
func LoadClient(path string) (c Client, err error) {
	file, err := fileLayer(path)
	if keys := file.keys(); err == nil && keys != nil && !slices.ContainsFunc(keys, file.isClientKey) {
		err = errors.New("it is not a client's properties file, since none of its lines is a setting such as bootstrap.servers=HOST:PORT")
	}
	if err != nil {
		return c, fmt.Errorf("cannot read the client's settings in %s: %w", clustersecret.ShowPath(path), err)
	}
	if err := resolvePlaceholders([]layer{file}, nil, isReadByClient); err != nil {
		return c, err
	}
	values := file.values
	for alias, key := range map[string]string{
		"ssl.ca.location": truststoreLocation.key(), "ssl.certificate.location": keystoreLocation.key(), "sasl.mechanisms": "sasl.mechanism",
	} {
		if values[key] == "" && values[alias] != "" {
			values[key] = values[alias]
		}
	}
	var errs []error
	for key := range values {
		if row := byKey[key]; row != nil && row.section == sectionListener {
			errs = append(errs, file.checkValue(row, key))
		}
	}
	protocol, _, ok := securityProtocol.parse(cmp.Or(values["security.protocol"], plaintext))
	if !ok {
		errs = append(errs, fmt.Errorf("invalid setting %s: it must be %s", file.cite("security.protocol"), securityProtocol.allowed))
	}
	c.Bootstrap, c.HasBootstrap = values[bootstrapServersKey]
	c.Protocol = values["security.protocol"]
	if strings.HasSuffix(protocol, "SSL") {
		s := &Settings{layers: []layer{file}}
		s.evaluate()
		c.TLS, c.Stores, errs = s.tlsConfig(), s.stores(), append(errs, s.checkStores())
		check, given := values["ssl.endpoint.identification.algorithm"]
		c.AnyHost = given && (check == "" || strings.EqualFold(check, "none"))
	}
	if strings.HasPrefix(protocol, "SASL") {
		if c.Mechanism, _, ok = saslMechanism.parse(values["sasl.mechanism"]); !ok {
			errs = append(errs, fmt.Errorf("invalid setting %s: it must be %s", file.cite("sasl.mechanism"), saslMechanism.allowed))
		}
		options, err := file.loginOptions()
		errs = append(errs, err)
		c.User, c.Password = cmp.Or(options["username"], values["sasl.username"]), cmp.Or(options["password"], values["sasl.password"])
		if c.Mechanism == OAuthBearer {
			errs = append(errs, c.readTokenEndpoint(values, options))
		}
	}
	return c, errors.Join(errs...)
}
