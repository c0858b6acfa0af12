// Package scram has the key derivation and the proofs of SCRAM (RFC 5802), for the two mechanisms that
// Kafka offers (KIP-84). Brokers use it to check logins, and the command line to salt a new password.
// Like Kafka, it takes a password's bytes as they are, without SASLprep.
package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base32"
	"hash"
)

// MinIterations and MaxIterations are Kafka's range for a credential's iteration count. A client
// repeats that work for every connection.
const MinIterations, MaxIterations = 4096, 16384

// Mechanism is SCRAM with one hash function.
type Mechanism struct {
	// ID is the mechanism's number in Kafka's protocol (KIP-554).
	ID   int8
	Name string
	hash func() hash.Hash
}

// Mechanisms lists the supported mechanisms, in the order of their IDs.
var Mechanisms = []Mechanism{{1, "SCRAM-SHA-256", sha256.New}, {2, "SCRAM-SHA-512", sha512.New}}

// Find returns the mechanism with an ID.
func Find(id int8) (m Mechanism, known bool) {
	if id < 1 || int(id) > len(Mechanisms) {
		return m, false
	}
	return Mechanisms[id-1], true
}

// KeyBytes is the length of a salted password, and of each key.
func (m Mechanism) KeyBytes() int { return m.hash().Size() }

// NewSalt returns a random salt.
func NewSalt() []byte { return []byte(rand.Text()) }

// SaltFrom derives from key a salt that cannot be told apart from one of NewSalt.
func SaltFrom(key []byte) []byte {
	return []byte(base32.StdEncoding.EncodeToString(key)[:len(NewSalt())])
}

// SaltPassword returns the RFC's SaltedPassword, which is what a client sends to set a password.
func (m Mechanism) SaltPassword(password string, salt []byte, iterations int32) ([]byte, error) {
	return pbkdf2.Key(m.hash, password, salt, int(iterations), m.KeyBytes())
}

// Keys derives the RFC's StoredKey and ServerKey, which a broker keeps in place of a salted password.
func (m Mechanism) Keys(salted []byte) (storedKey, serverKey []byte) {
	return m.digest(m.HMAC(salted, "Client Key")), m.HMAC(salted, "Server Key")
}

// PasswordCheck hashes a password once, and returns a function that reports whether a stored key was derived from it.
func (m Mechanism) PasswordCheck(password string, salt []byte, iterations int32) func(storedKey []byte) bool {
	salted, err := m.SaltPassword(password, salt, iterations)
	derived, _ := m.Keys(salted)
	return func(storedKey []byte) bool { return err == nil && hmac.Equal(derived, storedKey) }
}

// VerifyProof reports whether a client's proof over the RFC's AuthMessage shows that it knows the
// password behind storedKey.
func (m Mechanism) VerifyProof(storedKey []byte, authMessage string, proof []byte) bool {
	clientKey := m.HMAC(storedKey, authMessage)
	if len(proof) != len(clientKey) {
		return false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	return hmac.Equal(m.digest(clientKey), storedKey)
}

// HMAC signs text with the mechanism's hash function.
func (m Mechanism) HMAC(key []byte, text string) []byte {
	mac := hmac.New(m.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (m Mechanism) digest(data []byte) []byte {
	h := m.hash()
	h.Write(data)
	return h.Sum(nil)
}
