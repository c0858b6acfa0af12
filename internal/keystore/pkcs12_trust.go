package keystore

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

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
	chains := storedChains(keys, certificates)
	for _, chain := range chains {
		own = append(own, chain[0])
		for _, member := range chain {
			if i := slices.IndexFunc(others, member.Equal); i >= 0 {
				others = slices.Delete(others, i, i+1)
			}
		}
	}
	if len(others) == 0 && len(keys) == 1 && len(chains) == 1 && len(chains[0]) > 1 {
		others = chains[0][len(chains[0])-1:]
	}
	return own, others
}

// storedChains returns the chains of the keys. That of a key with one alias is its longest run. A key with several
// aliases has a chain for each, so all of its runs count.
func storedChains(keys []crypto.PrivateKey, certificates []*x509.Certificate) (chains [][]*x509.Certificate) {
	for i, key := range keys {
		runs := runsOf(key, certificates)
		isSame := func(other crypto.PrivateKey) bool { return isCertificateOf(other, runs[0][0]) }
		switch {
		case runs == nil || slices.ContainsFunc(keys[:i], isSame):
		case slices.ContainsFunc(keys[i+1:], isSame):
			chains = append(chains, runs...)
		default:
			chains = append(chains, slices.MaxFunc(runs, func(a, b []*x509.Certificate) int { return len(a) - len(b) }))
		}
	}
	return chains
}

// runsOf returns each run of distinct certificates that begins with one of the key's own, in which each has issued the
// one before. It goes by names alone, because Java demands no more of a chain that it stores.
func runsOf(key crypto.PrivateKey, certificates []*x509.Certificate) (runs [][]*x509.Certificate) {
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
		runs = append(runs, run)
	}
	return runs
}
