// Package keystore reads certificates and keys in the forms that Kafka's ssl.* settings name: PEM, PKCS#12 and JKS.
// Libraries do all the decrypting. This package finds a file's entries, and gives them the meaning that they have in Java.
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/homedir"
	"github.com/ikada-io/ikada/internal/secret"
)

// The types of store. As in Java, a PKCS#12 file may be declared to be JKS, and the other way round.
const (
	PEM    = "PEM"
	PKCS12 = "PKCS12"
	JKS    = "JKS"
)

// Store is a key store or a trust store. The zero Store is none.
type Store struct {
	// Type is empty to go by the contents.
	Type string
	// Files are read as one; only PEM may have several.
	Files []string
	// Text is PEM that is given in place of files.
	Text                  string
	Password, KeyPassword string
}

// Given reports whether there is anything to read.
func (s Store) Given() bool { return len(s.Files) > 0 || s.Text != "" }

func (s Store) String() string {
	return cmp.Or(strings.Join(s.Files, " and "), "the PEM text in the settings")
}

// Read returns the store's contents, for Identities or Authorities.
func (s Store) Read() ([]byte, error) {
	if s.Text != "" {
		return []byte(s.Text), nil
	}
	var parts [][]byte
	for _, path := range s.Files {
		expanded, err := homedir.Expand(path)
		if err != nil {
			return nil, secret.HidePath(path, err)
		}
		data, err := os.ReadFile(expanded)
		if err != nil {
			return nil, secret.HidePath(expanded, err)
		}
		parts = append(parts, data)
	}
	return bytes.Join(parts, []byte("\n")), nil
}

// format decodes the stores of one type.
type format struct {
	identities  func(Store, []byte) ([]tls.Certificate, error)
	authorities func(Store, []byte) ([]*x509.Certificate, error)
}

const (
	pemStart    = "-----BEGIN "
	jksMagic    = "\xfe\xed\xfe\xed"
	jceksMagic  = "\xce\xce\xce\xce"
	convertHint = "convert it with keytool -importkeystore -srckeystore OLD -destkeystore NEW.p12 -deststoretype PKCS12"
)

func (s Store) formatOf(data []byte) (format, error) {
	isJKS := bytes.HasPrefix(data, []byte(jksMagic))
	switch isPEM := !isJKS && bytes.Contains(data, []byte(pemStart)); {
	case bytes.HasPrefix(data, []byte(jceksMagic)):
		return format{}, errors.New("it is in Java's JCEKS format; " + convertHint)
	case s.Type == PEM && !isPEM:
		return format{}, errors.New("its type is given as PEM, but it has no " + pemStart + "line")
	case s.Type != "" && s.Type != PEM && isPEM:
		return format{}, fmt.Errorf("it is PEM, but its type is given as %s", s.Type)
	case isPEM:
		return format{pemIdentities, pemAuthorities}, nil
	case isJKS:
		return format{jksIdentities, jksAuthorities}, nil
	}
	return format{pkcs12Identities, pkcs12Authorities}, nil
}

// Identities decodes a key store: at least one private key, each with its chain of certificates.
func (s Store) Identities(data []byte) (identities []tls.Certificate, err error) {
	f, err := s.formatOf(data)
	if err == nil {
		identities, err = f.identities(s, data)
	}
	if err == nil && len(identities) == 0 {
		err = errors.New("it has no private key")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the key in %s: %w", s, explainSerial(err))
	}
	return identities, nil
}

// Authorities decodes a trust store. As in Java, that trusts its trusted entries and each key's own certificate,
// but not the rest of a key's chain.
func (s Store) Authorities(data []byte) (*x509.CertPool, error) {
	var certificates []*x509.Certificate
	f, err := s.formatOf(data)
	if err == nil {
		certificates, err = f.authorities(s, data)
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("there are none")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificates in %s: %w", s, explainSerial(err))
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

// explainSerial is for a program that embeds a broker. Only a main package can switch on what Java allows, and crypto/tls
// needs that too, for the chain that the other side sends.
func explainSerial(err error) error {
	if strings.Contains(err.Error(), "negative serial number") {
		return fmt.Errorf("%w; a Go program accepts one with the line //go:debug x509negativeserial=1 above its package clause", err)
	}
	return err
}

// minRSABits is the size below which crypto/rsa refuses to sign.
const minRSABits = 1024

// checkKey refuses a key with which no handshake could succeed.
func checkKey(key crypto.PrivateKey) error {
	if key, isRSA := key.(*rsa.PrivateKey); isRSA && key.N.BitLen() < minRSABits {
		return fmt.Errorf("it is an RSA key of %d bits, which is unsafe; make one of at least 2048", key.N.BitLen())
	}
	if _, signs := key.(crypto.Signer); !signs {
		return errKeyType
	}
	return nil
}

func isCertificateOf(key crypto.PrivateKey, certificate *x509.Certificate) bool {
	signer, signs := key.(crypto.Signer)
	return signs && signer.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(certificate.PublicKey)
}

// newIdentity takes a chain that begins with the key's own certificate.
func newIdentity(key crypto.PrivateKey, chain []*x509.Certificate) (tls.Certificate, error) {
	if len(chain) == 0 || !isCertificateOf(key, chain[0]) {
		return tls.Certificate{}, errors.New("the key does not match its certificate, or has none")
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
	for _, certificate := range chain {
		identity.Certificate = append(identity.Certificate, certificate.Raw)
	}
	return identity, checkKey(key)
}

// keyPasswords returns the passwords to try for a key in a PKCS#12 or JKS store.
func (s Store) keyPasswords() []string {
	return slices.Compact([]string{cmp.Or(s.KeyPassword, s.Password), s.Password})
}

// errPassword is the error for a store's own password.
func (s Store) errPassword() error {
	if s.Password == "" {
		return errors.New("it needs a password, in ssl.keystore.password or ssl.truststore.password")
	}
	return errors.New("its password is wrong, or the file is damaged")
}
