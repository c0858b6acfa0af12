package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

const encryptedKeyBlock = "ENCRYPTED PRIVATE KEY"

func pemIdentities(s Store, data []byte) ([]tls.Certificate, error) {
	switch {
	case bytes.Contains(data, []byte("Proc-Type: 4,ENCRYPTED")):
		return nil, errors.New("it has OpenSSL's traditional encryption, which is unsafe, and which Kafka does not read either; " + encryptAgainHint)
	case bytes.Contains(data, []byte(pemStart+"DSA PRIVATE KEY")):
		return nil, errKeyType
	}
	blocks, rounds := pemBlocks(data), 0.0
	for _, block := range blocks {
		if block.Type == encryptedKeyBlock {
			rounds += roundsOfKey(block.Bytes)
		}
	}
	if err := checkRounds(rounds); err != nil {
		return nil, err
	}
	var text []byte
	for _, block := range blocks {
		switch block.Type {
		case encryptedKeyBlock:
			key, err := decryptKey(block.Bytes, s.KeyPassword)
			if err != nil {
				return nil, err
			}
			der, err := x509.MarshalPKCS8PrivateKey(key)
			if err != nil {
				return nil, err
			}
			block = &pem.Block{Type: "PRIVATE KEY", Bytes: der}
		case "PRIVATE KEY":
			if _, err := x509.ParsePKCS8PrivateKey(block.Bytes); isKeyTypeError(err) {
				return nil, errKeyType
			}
		}
		text = append(text, pem.EncodeToMemory(block)...)
	}
	identity, err := tls.X509KeyPair(text, text)
	if err == nil && identity.Leaf == nil { // GODEBUG can turn that off.
		identity.Leaf, err = x509.ParseCertificate(identity.Certificate[0])
	}
	if err != nil {
		return nil, err
	}
	return []tls.Certificate{identity}, checkKey(identity.PrivateKey)
}

func pemAuthorities(_ Store, data []byte) (certificates []*x509.Certificate, err error) {
	for _, block := range pemBlocks(data) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate number %d: %w", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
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
