package auth

import (
	"bytes"
	"errors"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// These say why a Session has ended.
var (
	ErrTokenExpired    = errors.New("its token has expired")
	errKeyWithdrawn    = errors.New("the key that signed its token is no longer in the key set")
	errUserDeleted     = errors.New("its user has been deleted")
	errPasswordChanged = errors.New("its password has been changed")
)

// Session is what a login was proved with, and lasts only as long as that stays valid. It is immutable.
// The zero value never ends.
type Session struct {
	// Token is zero after a login with a password.
	Token Token
	// Ended, unless it is nil, returns a further reason why the session has ended, such as a logout.
	Ended func() error

	// These name the password of a user in the metadata.
	user      string
	mechanism metadata.Mechanism
	storedKey []byte
}

// Check returns why the session has ended, or nil.
func (s *Session) Check(image *metadata.Image, now time.Time) error {
	if s.Ended != nil {
		if err := s.Ended(); err != nil {
			return err
		}
	}
	switch {
	case !s.Token.Expires.IsZero() && !now.Before(s.Token.Expires):
		return ErrTokenExpired
	case s.Token.Withdrawn != nil && s.Token.Withdrawn():
		return errKeyWithdrawn
	case s.storedKey == nil:
		return nil
	}
	user := image.User(s.user)
	if user == nil {
		return errUserDeleted
	}
	for _, c := range user.Credentials {
		if c.Mechanism != s.mechanism {
			continue
		}
		if old := c.OldAt(now); bytes.Equal(c.StoredKey, s.storedKey) || old != nil && bytes.Equal(old.StoredKey, s.storedKey) {
			return nil
		}
	}
	return errPasswordChanged
}
