package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

// pkcs12Contents is what a PKCS#12 file holds.
type pkcs12Contents struct {
	parts
	// opened has the certificates of each of the safes in parts.certificates.
	opened [][]*x509.Certificate
}

// readPKCS12 must come before any call of the library.
func readPKCS12(data []byte) (parts, error) {
	p, err := takeApart(data)
	switch {
	case err == nil:
		return p, checkRounds(p.rounds())
	case bytes.HasPrefix(data, []byte("\x30\x80")):
		return p, errors.New("it is PKCS#12 in the BER encoding; " + convertHint)
	}
	return p, errors.New("it is not a PEM, PKCS#12 or JKS file, or it is damaged")
}

func openPKCS12(s Store, data []byte, p parts) (c pkcs12Contents, err error) {
	c.parts = p
	// The library checks the MAC before anything else. As in Java, it is not checked without a password.
	if c.mac != nil && s.Password != "" {
		if _, err := pkcs12.DecodeTrustStore(data, s.Password); errors.Is(err, pkcs12.ErrIncorrectPassword) {
			return c, s.errPassword()
		} else if _, err := pkcs12.DecodeTrustStore(data, s.Password+"?"); !errors.Is(err, pkcs12.ErrIncorrectPassword) {
			return c, fmt.Errorf("its MAC cannot be checked (%w); %s", err, convertHint)
		}
	}
	for _, safe := range c.certificates {
		certificates, err := openCertificates(safe, s.Password)
		if errors.Is(err, pkcs12.ErrDecryption) || err != nil && s.Password == "" && !safe.Type.Equal(plainSafeOID) && !isUnsupported(err) {
			return c, s.errPassword()
		} else if err != nil {
			return c, err
		}
		c.opened = append(c.opened, certificates)
	}
	return c, nil
}

func (c pkcs12Contents) openKeys(s Store) (keys []crypto.PrivateKey, err error) {
	for i, b := range c.keys {
		var key crypto.PrivateKey
		for _, password := range s.keyPasswords() {
			if b.Type.Equal(keyBagOID) {
				key, err = x509.ParsePKCS8PrivateKey(b.Value.Bytes)
			} else if key, err = decryptKey(b.Value.Bytes, password); errors.Is(err, errKeyPassword) {
				continue
			}
			break
		}
		if err != nil {
			return nil, fmt.Errorf("its key number %d: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func pkcs12Identities(s Store, data []byte) (identities []tls.Certificate, err error) {
	p, err := readPKCS12(data)
	if err != nil {
		return nil, err
	}
	var keys []crypto.PrivateKey
	var all []*x509.Certificate
	if key, first, others, err := pkcs12.DecodeChain(data, s.Password); err == nil {
		keys, all = append(keys, key), append([]*x509.Certificate{first}, others...)
	} else if c, err := openPKCS12(s, data, p); err != nil {
		return nil, err
	} else if keys, err = c.openKeys(s); err != nil {
		return nil, err
	} else {
		all = slices.Concat(c.opened...)
	}
	for _, key := range keys {
		identity, err := newIdentity(key, chainOf(ownCertificate(key, all, identities), all))
		if err != nil {
			return nil, err
		}
		identities = append(identities, identity)
	}
	return identities, nil
}

// isIssuer goes by names and key IDs, as Java does. Whoever gets the chain checks its signatures.
func isIssuer(issuer, of *x509.Certificate) bool {
	return bytes.Equal(issuer.RawSubject, of.RawIssuer) &&
		(issuer.SubjectKeyId == nil || of.AuthorityKeyId == nil || bytes.Equal(issuer.SubjectKeyId, of.AuthorityKeyId))
}

// ownCertificate returns the index of a key's certificate, or -1. A key may be stored under several aliases, as after
// a renewal, so it prefers one that no earlier identity has.
func ownCertificate(key crypto.PrivateKey, all []*x509.Certificate, earlier []tls.Certificate) int {
	found := -1
	for i, c := range all {
		if !isCertificateOf(key, c) {
			continue
		}
		if found = i; !slices.ContainsFunc(earlier, func(identity tls.Certificate) bool { return identity.Leaf.Equal(c) }) {
			break
		}
	}
	return found
}

// chainOf begins at all[first]. It leaves out the authorities that are stored beside the chain, which Java would not send.
func chainOf(first int, all []*x509.Certificate) (chain []*x509.Certificate) {
	for next := first; next >= 0; {
		last := all[next]
		chain = append(chain, last)
		next = slices.IndexFunc(all, func(c *x509.Certificate) bool {
			return !isIssuer(last, last) && isIssuer(c, last) && !slices.ContainsFunc(chain, c.Equal)
		})
	}
	return chain
}
