package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Stores holds one side's own key, and the certificate authorities that it trusts for the other side.
// Either may be absent; without a trust store, the system's authorities apply.
type Stores struct{ Keys, Trust Store }

type contents struct{ keys, trust []byte }

func (s Stores) read() (c contents, err error) {
	keys, keysErr := s.Keys.Read()
	if keysErr != nil {
		keysErr = fmt.Errorf("cannot read the key store (ssl.keystore.location or ssl.key.location, or a client's --tls-cert or --tls-key): %w", keysErr)
	}
	trust, trustErr := s.Trust.Read()
	if trustErr != nil {
		trustErr = fmt.Errorf("cannot read the trust store (ssl.truststore.location, or a client's --tls-ca): %w", trustErr)
	}
	return contents{keys, trust}, errors.Join(keysErr, trustErr)
}

// Fill returns a copy of base with the certificates, for a client.
func (s Stores) Fill(base *tls.Config) (*tls.Config, error) {
	c, err := s.read()
	if err != nil {
		return nil, err
	}
	return s.decode(base, c, x509.ExtKeyUsageClientAuth)
}

func (s Stores) decode(base *tls.Config, c contents, usage x509.ExtKeyUsage) (config *tls.Config, err error) {
	config = base.Clone()
	if s.Keys.Given() {
		identities, err := s.Keys.Identities(c.keys)
		if err != nil {
			return nil, err
		}
		config.Certificates = fittest(identities, usage)
	}
	if s.Trust.Given() {
		config.RootCAs, err = s.Trust.Authorities(c.trust)
		config.ClientCAs = config.RootCAs
	}
	return config, err
}

// fittest leaves out the keys whose certificates are for the other side of a connection, and then the expired ones,
// as long as any key is left. Those that are not valid yet go last. crypto/tls takes the first that the peer can use.
func fittest(identities []tls.Certificate, usage x509.ExtKeyUsage) []tls.Certificate {
	now := time.Now()
	for _, unfit := range []func(tls.Certificate) bool{
		func(c tls.Certificate) bool {
			usages := c.Leaf.ExtKeyUsage
			return len(usages) > 0 && !slices.Contains(usages, usage) && !slices.Contains(usages, x509.ExtKeyUsageAny)
		},
		func(c tls.Certificate) bool { return now.After(c.Leaf.NotAfter) },
	} {
		if fit := slices.DeleteFunc(slices.Clone(identities), unfit); len(fit) > 0 {
			identities = fit
		}
	}
	// Of the valid ones, the one that lasts longest goes first, so that the old key of a renewal is not in use when it expires.
	slices.SortStableFunc(identities, func(a, b tls.Certificate) int {
		if early := now.Before(a.Leaf.NotBefore); early != now.Before(b.Leaf.NotBefore) {
			return a.Leaf.NotBefore.Compare(b.Leaf.NotBefore)
		}
		return b.Leaf.NotAfter.Compare(a.Leaf.NotAfter)
	})
	return identities
}
