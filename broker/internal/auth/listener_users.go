package auth

import (
	"crypto/sha256"
	"crypto/subtle"
)

// checkListenerPassword runs PLAIN against the users of a listener's JAAS setting. It compares hashes, so that the
// time taken does not tell a password's length. The Session stays zero, because those users change only with a restart.
func (e *Exchange) checkListenerPassword(password string) error {
	known, exists := e.PlainUsers[e.User]
	given, want := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(known))
	if e.Done = subtle.ConstantTimeCompare(given[:], want[:]) == 1 && exists; !e.Done {
		return errCredentials
	}
	return nil
}
