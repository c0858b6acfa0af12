package keystore

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"sync"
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

// Fill returns a copy of base with the certificates, for a client or a server.
func (s Stores) Fill(base *tls.Config) (*tls.Config, error) {
	c, err := s.read()
	if err != nil {
		return nil, err
	}
	return s.decode(base, c)
}

func (s Stores) decode(base *tls.Config, c contents) (config *tls.Config, err error) {
	config = base.Clone()
	if s.Keys.Given() {
		identity, err := s.Keys.Identity(c.keys)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if s.Trust.Given() {
		config.RootCAs, err = s.Trust.Authorities(c.trust)
		config.ClientCAs = config.RootCAs
	}
	return config, err
}

// recheckAfter bounds how long new connections get a certificate that has been replaced.
const recheckAfter = time.Second

// Server keeps a TLS configuration in step with its certificate files. It checks the files when a
// client connects.
type Server struct {
	stores Stores
	base   *tls.Config
	report func(error)

	mu      sync.Mutex
	checked time.Time
	seen    contents
	current *tls.Config
}

// NewServer loads the stores. It calls report once for each later change of the files: with nil if the
// new contents are in use, and otherwise with the reason why the old ones still are.
func NewServer(stores Stores, base *tls.Config, report func(error)) (s *Server, err error) {
	s = &Server{stores: stores, base: base, report: report, checked: time.Now()}
	if s.seen, err = stores.read(); err == nil {
		s.current, err = stores.decode(base, s.seen)
	}
	return s, err
}

// Config returns the TLS configuration for the next connection.
func (s *Server) Config() *tls.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.checked) < recheckAfter {
		return s.current
	}
	s.checked = time.Now()
	found, err := s.stores.read()
	if bytes.Equal(found.keys, s.seen.keys) && bytes.Equal(found.trust, s.seen.trust) {
		return s.current
	}
	var next *tls.Config
	if s.seen = found; err == nil {
		next, err = s.stores.decode(s.base, found)
	}
	if s.report(err); err == nil {
		s.current = next
	}
	return s.current
}
