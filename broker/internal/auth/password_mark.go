package auth

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// PasswordMark tells which of a user's passwords a Session was proved with. It is no proof itself, since anyone who has
// the metadata can compute it.
type PasswordMark struct {
	Mechanism metadata.Mechanism `cbor:"1,keyasint"`
	// Digest is the hash of the credential's stored key.
	Digest [sha256.Size]byte `cbor:"2,keyasint"`
}

// PasswordMark is zero unless the session was proved with the password of a user in the metadata.
func (s *Session) PasswordMark() PasswordMark {
	if s.storedKey == nil {
		return PasswordMark{}
	}
	return PasswordMark{s.mechanism, sha256.Sum256(s.storedKey)}
}

// IsFor reports whether the mark is that of a credential for one of the named SCRAM mechanisms.
func (m PasswordMark) IsFor(mechanisms []string) bool {
	mechanism, known := scram.Find(int8(m.Mechanism))
	return known && slices.Contains(mechanisms, mechanism.Name)
}

// Resume returns the session that the mark was taken from, or why that has ended.
func (m PasswordMark) Resume(image *metadata.Image, name string, now time.Time) (Session, error) {
	user := image.User(name)
	if user == nil {
		return Session{}, errUserDeleted
	}
	for _, c := range user.Credentials {
		keys := [][]byte{c.StoredKey}
		if old := c.OldAt(now); old != nil {
			keys = append(keys, old.StoredKey)
		}
		for _, key := range keys {
			if session := (Session{user: name, mechanism: c.Mechanism, storedKey: key}); session.PasswordMark() == m {
				return session, nil
			}
		}
	}
	return Session{}, errPasswordChanged
}
