// Package testcert makes certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Identity is a certificate with its key. Its methods panic, since nothing that a test gives them can make them fail.
type Identity struct {
	Certificate *x509.Certificate
	Key         *ecdsa.PrivateKey
}

// NewAuthority returns a self-signed certificate authority.
func NewAuthority(name string) Identity {
	return create(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
}

// Issue signs a certificate for a client, or for a server on loopback.
func (i Identity) Issue(subject pkix.Name) Identity {
	return create(&x509.Certificate{Subject: subject, DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, &i)
}

func create(template *x509.Certificate, signer *Identity) Identity {
	own := Identity{template, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour), true
	if signer == nil {
		signer = &own
	}
	own.Certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, signer.Certificate, own.Key.Public(), signer.Key))))
	return own
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// CertificatePEM is the certificate alone.
func (i Identity) CertificatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate.Raw}))
}

// KeyPEM is the key alone, in PKCS#8.
func (i Identity) KeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(i.Key))}))
}

// Client returns a TLS configuration that trusts this authority for a server on loopback. It presents the
// given client certificate, if any.
func (i Identity) Client(own ...Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AddCert(i.Certificate)
	for _, shown := range own {
		// The library would keep back a certificate whose authority the server does not list.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &tls.Certificate{Certificate: [][]byte{shown.Certificate.Raw}, PrivateKey: shown.Key}, nil
		}
	}
	return config
}
