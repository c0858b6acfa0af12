package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

// jksPassword encodes a password for the library, which takes each byte for one of Java's characters.
func jksPassword(password string) ([]byte, error) {
	encoded, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	if err != nil {
		return nil, errors.New("a JKS password can have only the characters of ISO 8859-1 here; change it with keytool -storepasswd and -keypasswd")
	}
	return encoded, nil
}

// isDigestError is true for the library's error for a wrong password, which has no type.
func isDigestError(err error) bool {
	return err != nil && strings.HasSuffix(err.Error(), "got invalid digest")
}

// loadJKS skips the check of the file's digest if there is no password, as Java does. Trust stores are often used so.
func loadJKS(s Store, data []byte) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	password, err := jksPassword(s.Password)
	if err != nil {
		return store, err
	}
	switch err := store.Load(bytes.NewReader(data), password); {
	case err == nil, isDigestError(err) && s.Password == "": // The digest comes after all the entries.
		return store, nil
	case isDigestError(err):
		return store, s.errPassword()
	default:
		return store, fmt.Errorf("the JKS file is damaged: %w", err)
	}
}

func jksIdentities(s Store, data []byte) (identities []tls.Certificate, err error) {
	store, err := loadJKS(s, data)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		identity, err := jksIdentity(s, store, alias)
		if err != nil {
			return nil, fmt.Errorf("its entry %.100q: %w", alias, err)
		}
		identities = append(identities, identity)
	}
	return identities, nil
}

func jksIdentity(s Store, store jks.KeyStore, alias string) (tls.Certificate, error) {
	for _, text := range s.keyPasswords() {
		password, err := jksPassword(text)
		if err != nil {
			return tls.Certificate{}, err
		}
		entry, err := store.GetPrivateKeyEntry(alias, password)
		if isDigestError(err) {
			continue
		} else if err != nil {
			return tls.Certificate{}, err
		}
		key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		if isKeyTypeError(err) {
			err = errKeyType
		}
		chain, chainErr := parseJKSCertificates(entry.CertificateChain...)
		if err := errors.Join(err, chainErr); err != nil {
			return tls.Certificate{}, err
		}
		return newIdentity(key, chain)
	}
	return tls.Certificate{}, errKeyPassword
}

func jksAuthorities(s Store, data []byte) (certificates []*x509.Certificate, err error) {
	store, err := loadJKS(s, data)
	if err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		stored, _ := store.GetPrivateKeyEntryCertificateChain(alias)
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			stored = []jks.Certificate{entry.Certificate}
		}
		trusted, err := parseJKSCertificates(stored[:min(1, len(stored))]...)
		if err != nil {
			return nil, fmt.Errorf("its entry %.100q: %w", alias, err)
		}
		certificates = append(certificates, trusted...)
	}
	return certificates, nil
}

func parseJKSCertificates(stored ...jks.Certificate) ([]*x509.Certificate, error) {
	var der []byte
	for _, certificate := range stored {
		der = append(der, certificate.Content...)
	}
	return x509.ParseCertificates(der)
}
