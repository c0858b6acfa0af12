package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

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
		identity, err := newIdentity(key, chainOf(key, all))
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

// chainOf leaves out the authorities that are stored beside a key's chain, which Java would not send.
func chainOf(key crypto.PrivateKey, all []*x509.Certificate) (chain []*x509.Certificate) {
	for next := slices.IndexFunc(all, func(c *x509.Certificate) bool { return isCertificateOf(key, c) }); next >= 0; {
		last := all[next]
		chain = append(chain, last)
		next = slices.IndexFunc(all, func(c *x509.Certificate) bool {
			return !isIssuer(last, last) && isIssuer(c, last) && !slices.ContainsFunc(chain, c.Equal)
		})
	}
	return chain
}

func pkcs12Authorities(s Store, data []byte) (trusted []*x509.Certificate, err error) {
	p, err := readPKCS12(data)
	if err != nil {
		return nil, err
	}
	if trusted, err := pkcs12.DecodeTrustStore(data, s.Password); err == nil {
		return trusted, nil
	}
	c, err := openPKCS12(s, data, p)
	if err != nil {
		return nil, err
	}
	keys, err := c.openKeys(s)
	if err != nil {
		return nil, err
	}
	for i, safe := range c.certificates {
		if _, err := pkcs12.DecodeTrustStore(pack(s.Password, safe), s.Password); err == nil {
			trusted = append(trusted, c.opened[i]...)
			continue
		}
		own, others := splitEntries(keys, c.opened[i])
		if trusted = append(trusted, own...); hasTrustedEntry(safe, s.Password) {
			trusted = append(trusted, others...)
		}
	}
	if len(trusted) == 0 && len(c.opened) > 0 {
		return nil, errors.New("none is marked as trusted, so Java would trust none either; add them with keytool -importcert, or give them as PEM")
	}
	return trusted, nil
}

// javaTrustOID is the attribute with which Java marks a trusted entry.
const javaTrustOID = "2.16.840.1.113894.746875.1.1"

// hasTrustedEntry reports whether some certificate in a safe is marked. The library shows that only by naming
// the attribute in an error, and does not show which certificate has it.
func hasTrustedEntry(s safe, password string) bool {
	_, err := pkcs12.ToPEM(pack(password, s, plainSafe[bag]()), password) //nolint:staticcheck // No other function looks at attributes.
	return err != nil && strings.HasSuffix(err.Error(), javaTrustOID)
}

// splitEntries returns the keys' own certificates, and those that are the trusted entries if Java has written the safe
// and marked some. Java writes each key's chain in order, and writes a certificate again if it is a trusted entry too.
// The trusted entries are therefore what is left beside the chains. If nothing is, a trusted entry has directly followed
// the key that it has signed, and has been taken for the end of its chain. In doubt, a certificate is not trusted.
func splitEntries(keys []crypto.PrivateKey, certificates []*x509.Certificate) (own, others []*x509.Certificate) {
	others = slices.Clone(certificates)
	var chain []*x509.Certificate
	for _, key := range keys {
		if chain = storedChain(key, certificates); chain != nil {
			own = append(own, chain[0])
		}
		for _, member := range chain {
			if i := slices.IndexFunc(others, member.Equal); i >= 0 {
				others = slices.Delete(others, i, i+1)
			}
		}
	}
	if len(others) == 0 && len(keys) == 1 && len(chain) > 1 {
		others = chain[len(chain)-1:]
	}
	return own, others
}

// storedChain returns the longest run of distinct certificates that begins with the key's own, in which each has issued
// the one before. It goes by names alone, because Java demands no more of a chain that it stores.
func storedChain(key crypto.PrivateKey, certificates []*x509.Certificate) (longest []*x509.Certificate) {
	for start, first := range certificates {
		if !isCertificateOf(key, first) {
			continue
		}
		run := certificates[start : start+1]
		for _, next := range certificates[start+1:] {
			if !bytes.Equal(next.RawSubject, run[len(run)-1].RawIssuer) || slices.ContainsFunc(run, next.Equal) {
				break
			}
			run = run[:len(run)+1]
		}
		if len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}
