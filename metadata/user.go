package metadata

import (
	"iter"
	"time"
)

// Mechanism is a SCRAM mechanism, numbered as in Kafka's protocol.
type Mechanism int8

// The mechanisms.
const (
	ScramSHA256 Mechanism = 1
	ScramSHA512 Mechanism = 2
)

// User is a SCRAM user with all of its credentials.
type User struct {
	Name string `cbor:"1,keyasint"`
	// Credentials has at most one for each mechanism, in the order of the mechanisms.
	Credentials []Credential `cbor:"2,keyasint,omitempty"`
}

// Credential is a SCRAM credential (RFC 5802). It can verify a password, but is not enough to log in with.
type Credential struct {
	Mechanism  Mechanism `cbor:"1,keyasint"`
	Iterations int32     `cbor:"2,keyasint"`
	Salt       []byte    `cbor:"3,keyasint"`
	StoredKey  []byte    `cbor:"4,keyasint"`
	ServerKey  []byte    `cbor:"5,keyasint"`
	// Old is the password that this one has replaced, if it was to be kept for a time. It needs
	// version.LevelKeptPasswords.
	Old *OldPassword `cbor:"6,keyasint,omitempty"`
}

// OldPassword is a replaced password. It shares the salt and the iterations of its Credential, because a
// broker must send those to a SCRAM client before it can know which password the client has.
type OldPassword struct {
	StoredKey []byte `cbor:"1,keyasint"`
	ServerKey []byte `cbor:"2,keyasint"`
	// UntilMillis is when it stops being valid, in Unix time.
	UntilMillis int64 `cbor:"3,keyasint"`
}

// OldAt returns the old password if it is still valid at that time, and otherwise nil.
func (c Credential) OldAt(now time.Time) *OldPassword {
	if c.Old == nil || now.UnixMilli() >= c.Old.UntilMillis {
		return nil
	}
	return c.Old
}

// User finds a user.
func (m *Image) User(name string) *User { return m.users.get(name) }

// Users lists the users by name.
func (m *Image) Users() iter.Seq[*User] { return m.users.values() }

// UserCount counts the users.
func (m *Image) UserCount() int { return m.users.len() }

func (m *Image) applyUser(user *User) {
	if len(user.Credentials) == 0 {
		m.users.remove(user.Name)
	} else {
		m.users.set(user.Name, user)
	}
}
