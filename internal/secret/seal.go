package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
)

// ErrSealed means that none of the secrets opens some data.
var ErrSealed = errors.New("it was encrypted with another cluster secret")

func sealer(secret, purpose string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "ikada sealed data: "+purpose, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal encrypts data with AES-256-GCM, under a key that is derived from the first secret and the purpose.
func (s Secrets) Seal(purpose string, data []byte) ([]byte, error) {
	if len(s) == 0 {
		return nil, errors.New("the cluster has no secret to encrypt with")
	}
	aead, err := sealer(s[0], purpose)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, data, nil), nil
}

// Open undoes Seal with any of the secrets. It reports whether that took another than the first, in which case the
// data should be sealed again before the rotation ends.
func (s Secrets) Open(purpose string, sealed []byte) (data []byte, outdated bool, err error) {
	for i, secret := range s {
		aead, err := sealer(secret, purpose)
		if err != nil {
			return nil, false, err
		}
		if data, err := aead.Open(nil, nil, sealed, nil); err == nil {
			return data, i > 0, nil
		}
	}
	return nil, false, ErrSealed
}
