// Package keystore reads certificates and keys in the forms that Kafka's ssl.* settings name.
package keystore

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/ikada-io/ikada/internal/homedir"
	"github.com/ikada-io/ikada/internal/secret"
)

// The types of store. Java also reads a PKCS#12 file that is declared to be JKS.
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

const (
	pemStart = "-----BEGIN "
	jksMagic = "\xfe\xed\xfe\xed"
)

// Read returns the store's contents, for Identity or Authorities.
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

func (s Store) isPEM(data []byte) (bool, error) {
	text := bytes.Contains(data, []byte(pemStart))
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		return false, errors.New("it is in Java's JKS format; convert it with " +
			"keytool -importkeystore -srckeystore OLD.jks -destkeystore NEW.p12 -deststoretype PKCS12")
	case s.Type == PEM && !text:
		return false, errors.New("its type is given as PEM, but it has no " + pemStart + "line")
	case s.Type != "" && s.Type != PEM && text:
		return false, fmt.Errorf("it is PEM, but its type is given as %s", s.Type)
	}
	return text, nil
}

// Identity decodes a key store: one private key and its chain of certificates.
func (s Store) Identity(data []byte) (identity tls.Certificate, err error) {
	isPEM, err := s.isPEM(data)
	if err == nil && isPEM {
		identity, err = s.pemIdentity(data)
	} else if err == nil {
		identity, err = s.pkcs12Identity(data)
	}
	if err != nil {
		return identity, fmt.Errorf("cannot use the key in %s: %w", s, err)
	}
	return identity, nil
}

func (s Store) pemIdentity(data []byte) (tls.Certificate, error) {
	var text []byte
	for _, block := range pemBlocks(data) {
		if block.Type == "ENCRYPTED PRIVATE KEY" {
			key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(s.KeyPassword))
			if err != nil {
				return tls.Certificate{}, fmt.Errorf("it is encrypted, and ssl.key.password does not open it: %w", err)
			}
			if block, err = keyBlock(key); err != nil {
				return tls.Certificate{}, err
			}
		}
		text = append(text, pem.EncodeToMemory(block)...)
	}
	return tls.X509KeyPair(text, text)
}

func keyBlock(key any) (*pem.Block, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, err
}

// pkcs12Identity leaves out the authorities that are stored beside the chain, which Java would not send.
func (s Store) pkcs12Identity(data []byte) (tls.Certificate, error) {
	key, leaf, others, err := pkcs12.DecodeChain(data, s.Password)
	if err != nil {
		return tls.Certificate{}, err
	}
	block, err := keyBlock(key)
	if err != nil {
		return tls.Certificate{}, err
	}
	// A store may list the key's own certificate anywhere.
	all := append([]*x509.Certificate{leaf}, others...)
	for _, candidate := range all {
		var identity tls.Certificate
		own := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: candidate.Raw})
		if identity, err = tls.X509KeyPair(own, pem.EncodeToMemory(block)); err == nil {
			identity.Certificate = chainOf(candidate, all)
			return identity, nil
		}
	}
	return tls.Certificate{}, err
}

func chainOf(last *x509.Certificate, all []*x509.Certificate) [][]byte {
	chain := [][]byte{last.Raw}
	for range all {
		i := slices.IndexFunc(all, func(c *x509.Certificate) bool { return !c.Equal(last) && last.CheckSignatureFrom(c) == nil })
		if i < 0 {
			break
		}
		last = all[i]
		chain = append(chain, last.Raw)
	}
	return chain
}

// Authorities decodes a trust store.
func (s Store) Authorities(data []byte) (*x509.CertPool, error) {
	certificates, err := s.certificates(data)
	if err == nil && len(certificates) == 0 {
		err = errors.New("there are none")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the certificates in %s: %w", s, err)
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

func (s Store) certificates(data []byte) ([]*x509.Certificate, error) {
	isPEM, err := s.isPEM(data)
	if err != nil {
		return nil, err
	}
	if !isPEM {
		return pkcs12.DecodeTrustStore(data, s.Password)
	}
	var der []byte
	for _, block := range pemBlocks(data) {
		if block.Type == "CERTIFICATE" {
			der = append(der, block.Bytes...)
		}
	}
	return x509.ParseCertificates(der)
}

var pemBlock = regexp.MustCompile(`(-----BEGIN [A-Z ]+-----)([^-]*)(-----END [A-Z ]+-----)`)

// pemBlocks restores the line breaks, which a value loses when it is continued over the lines of a properties file.
func pemBlocks(data []byte) (blocks []*pem.Block) {
	for _, parts := range pemBlock.FindAllSubmatch(data, -1) {
		lines := slices.Concat(parts[1:2], bytes.Fields(parts[2]), parts[3:4])
		if block, _ := pem.Decode(bytes.Join(lines, []byte("\n"))); block != nil {
			blocks = append(blocks, block)
		}
	}
	return blocks
}
