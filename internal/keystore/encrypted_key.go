package keystore

import (
	"crypto"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"strings"

	"github.com/youmark/pkcs8"
)

const encryptAgainHint = "encrypt it again with openssl pkcs8 -topk8 -v2 aes-256-cbc -in OLD -out NEW"

var (
	errKeyPassword = errors.New("the key is encrypted, and ssl.key.password does not open it")
	errKeyType     = errors.New("the key is of a type that TLS cannot use here, such as DSA, which is unsafe; " +
		"make one of RSA, Ed25519, or ECDSA on P-256, P-384 or P-521")
)

// The libraries' errors have no types, so they are told apart by their words.

func isKeyTypeError(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "private key with unknown algorithm") || strings.Contains(err.Error(), "unknown elliptic curve"))
}

func isUnsupported(err error) bool { return err != nil && strings.Contains(err.Error(), "supported") }

const pbes2OID = "1.2.840.113549.1.5.13"

// unsafeCiphers has the ways to encrypt a key that can be broken, by OID and with OpenSSL's names.
var unsafeCiphers = map[string]string{
	"1.2.840.113549.1.5.1": "PBE-MD2-DES", "1.2.840.113549.1.5.3": "PBE-MD5-DES", "1.2.840.113549.1.5.4": "PBE-MD2-RC2-64",
	"1.2.840.113549.1.5.6": "PBE-MD5-RC2-64", "1.2.840.113549.1.5.10": "PBE-SHA1-DES", "1.2.840.113549.1.5.11": "PBE-SHA1-RC2-64",
	"1.2.840.113549.1.12.1.1": "PBE-SHA1-RC4-128", "1.2.840.113549.1.12.1.2": "PBE-SHA1-RC4-40", "1.2.840.113549.1.12.1.4": "PBE-SHA1-2DES",
}

// decryptKey opens an encrypted PKCS#8 key.
func decryptKey(der []byte, password string) (crypto.PrivateKey, error) {
	var encrypted struct {
		Cipher pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return nil, errors.New("the encrypted key is damaged")
	}
	cipher := encrypted.Cipher.Algorithm.String()
	if name := unsafeCiphers[cipher]; name != "" {
		return nil, fmt.Errorf("the key is encrypted with %s, which is unsafe; %s -provider legacy -provider default", name, encryptAgainHint)
	}
	key, err := openKeyBag(newBag(shroudedKeyBagOID, der), password)
	if cipher == pbes2OID && err != nil {
		// This library has scrypt, 3DES, and passwords with any character. It lacks SHA-512.
		if other, otherErr := parsePBES2(der, password); otherErr == nil || isUnsupported(err) {
			key, err = other, otherErr
		}
	}
	switch {
	case err == nil:
		return key, nil
	case isKeyTypeError(err):
		return nil, errKeyType
	case isUnsupported(err):
		return nil, fmt.Errorf("the key's encryption cannot be read (%w); %s", err, encryptAgainHint)
	}
	return nil, errKeyPassword
}

// parsePBES2 guards against the library's panic at data or an IV that is not of whole blocks.
func parsePBES2(der []byte, password string) (key crypto.PrivateKey, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("a key of that length is not supported")
		}
	}()
	return pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
}
