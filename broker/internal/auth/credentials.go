package auth

import (
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// NewCredential returns what the metadata keeps of a salted password.
func NewCredential(m scram.Mechanism, salted, salt []byte, iterations int32) metadata.Credential {
	storedKey, serverKey := m.Keys(salted)
	return metadata.Credential{Mechanism: metadata.Mechanism(m.ID), Iterations: iterations, Salt: salt, StoredKey: storedKey, ServerKey: serverKey}
}

// NewUser returns a user who has the same password for every SCRAM mechanism.
func NewUser(name, password string) (metadata.User, error) {
	user := metadata.User{Name: name}
	for _, m := range scram.Mechanisms {
		salt := scram.NewSalt()
		salted, err := m.SaltPassword(password, salt, scram.MinIterations)
		if err != nil {
			return user, err
		}
		user.Credentials = append(user.Credentials, NewCredential(m, salted, salt, scram.MinIterations))
	}
	return user, nil
}

// credentialOf returns a user's credential for a mechanism. If there is none it returns a decoy that
// no password matches, so that a client cannot tell an unknown user from a wrong password. The decoy
// is always computed, so that the time taken does not tell either.
func credentialOf(image *metadata.Image, name string, m scram.Mechanism) metadata.Credential {
	// Every broker must show the same salt for a name, so the key comes from the metadata. The cluster
	// ID is no secret, and serves only while there are no users to hide.
	key := []byte(image.Cluster().ID)
	for first := range image.Users() {
		key = first.Credentials[0].ServerKey
		break
	}
	decoy := metadata.Credential{Mechanism: metadata.Mechanism(m.ID), Iterations: scram.MinIterations, Salt: scram.SaltFrom(m.HMAC(key, "decoy "+name))}
	if user := image.User(name); user != nil {
		for _, c := range user.Credentials {
			if c.Mechanism == decoy.Mechanism {
				return c
			}
		}
	}
	return decoy
}
