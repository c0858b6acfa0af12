// Package scram derives and checks the salted credentials of RFC 5802. Like Kafka, it takes a
// password's bytes as they are, without SASLprep.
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

	"github.com/ikada-io/ikada/metadata"
)

// The range of iterations is Kafka's. Clients repeat them for every connection.
const MinIterations, MaxIterations = 4096, 16384

// Mechanism is one hash function's SCRAM.
type Mechanism struct {
	ID   metadata.Mechanism
	Name string
	hash func() hash.Hash
}

// Mechanisms are in the order of their IDs.
var Mechanisms = []Mechanism{{metadata.ScramSHA256, "SCRAM-SHA-256", sha256.New}, {metadata.ScramSHA512, "SCRAM-SHA-512", sha512.New}}

// Find looks a mechanism up.
func Find(id metadata.Mechanism) (m Mechanism, known bool) {
	if id < 1 || int(id) > len(Mechanisms) {
		return m, false
	}
	return Mechanisms[id-1], true
}

// KeyBytes is the length of a salted password, and of each key.
func (m Mechanism) KeyBytes() int { return m.hash().Size() }

// NewSalt returns one that nobody has used.
func NewSalt() []byte { return []byte(rand.Text()) }

// SaltFrom makes a salt that looks like a new one out of a key.
func SaltFrom(key []byte) []byte {
	return []byte(base32.StdEncoding.EncodeToString(key)[:len(NewSalt())])
}

// SaltPassword is a password in the form that a client sends to set it.
func (m Mechanism) SaltPassword(password string, salt []byte, iterations int32) ([]byte, error) {
	return pbkdf2.Key(m.hash, password, salt, int(iterations), m.KeyBytes())
}

// Credential is what a broker keeps of a salted password.
func (m Mechanism) Credential(salted, salt []byte, iterations int32) metadata.Credential {
	return metadata.Credential{
		Mechanism: m.ID, Iterations: iterations, Salt: salt,
		StoredKey: m.digest(m.HMAC(salted, "Client Key")), ServerKey: m.HMAC(salted, "Server Key"),
	}
}

// NewUser has the password for every mechanism.
func NewUser(name, password string) (metadata.User, error) {
	user := metadata.User{Name: name}
	for _, m := range Mechanisms {
		salt := NewSalt()
		salted, err := m.SaltPassword(password, salt, MinIterations)
		if err != nil {
			return user, err
		}
		user.Credentials = append(user.Credentials, m.Credential(salted, salt, MinIterations))
	}
	return user, nil
}

// Matches reports whether a credential was made from this password.
func (m Mechanism) Matches(c metadata.Credential, password string) bool {
	salted, err := m.SaltPassword(password, c.Salt, c.Iterations)
	return err == nil && hmac.Equal(m.Credential(salted, c.Salt, c.Iterations).StoredKey, c.StoredKey)
}

// VerifyProof reports whether a client's proof over an exchange shows that it knows the password.
func (m Mechanism) VerifyProof(c metadata.Credential, exchange string, proof []byte) bool {
	clientKey := m.HMAC(c.StoredKey, exchange)
	if len(proof) != len(clientKey) {
		return false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	return hmac.Equal(m.digest(clientKey), c.StoredKey)
}

// HMAC is the mechanism's HMAC.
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
