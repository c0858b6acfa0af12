package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"sync"
	"time"
)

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
		s.current, err = stores.decode(base, s.seen, x509.ExtKeyUsageServerAuth)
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
		next, err = s.stores.decode(s.base, found, x509.ExtKeyUsageServerAuth)
	}
	if s.report(err); err == nil {
		s.current = next
	}
	return s.current
}
