package admin

import (
	"context"
	"time"
)

// The operations that keep a user's old password, all from version 1.
const (
	OpSalts         Operation = "salts"          // SaltsQuery, Password without the salted passwords
	OpRotate        Operation = "rotate"         // Rotation, KeptPassword
	OpKeptPasswords Operation = "kept-passwords" // nothing, KeptPasswords
)

// OpSetPassword takes a PasswordChange, and returns nothing. It is from version 1.
const OpSetPassword Operation = "set-password"

// MaxKeepOld is the longest that an old password can be kept.
const MaxKeepOld = 366 * 24 * time.Hour

// SaltsQuery names a user.
type SaltsQuery struct {
	User string `json:"user"`
}

// Password is a user's password in the forms of the SCRAM mechanisms.
type Password struct {
	User  string           `json:"user"`
	Forms []SaltedPassword `json:"forms"`
}

// SaltedPassword is a password for one mechanism, as in AlterUserScramCredentials.
type SaltedPassword struct {
	Mechanism  int8   `json:"mechanism"`
	Iterations int32  `json:"iterations"`
	Salt       []byte `json:"salt"`
	Salted     []byte `json:"salted,omitempty"`
}

// PasswordChange sets the password of a user who exists or, with NewUser, of one who does not. Kafka's own request has no
// such condition, so two callers could both believe that they had created a user.
type PasswordChange struct {
	Password
	NewUser bool `json:"new_user,omitempty"`
}

// Rotation changes a password, and keeps the old one valid for a time. The new one must have the salts and
// iterations of the old.
type Rotation struct {
	Password
	KeepMillis int64 `json:"keep_ms"`
}

// KeptPassword says until when a user's old password is valid. The time is zero if it is not.
type KeptPassword struct {
	Until time.Time `json:"until,omitzero"`
}

// KeptPasswords has the users whose old password is still valid.
type KeptPasswords struct {
	Users map[string]KeptPassword `json:"users"`
	// JAAS has the users in the answering broker's JAAS settings, each with the listeners that admit it.
	JAAS map[string][]string `json:"jaas,omitempty"`
}

// SetPassword fails with DUPLICATE_RESOURCE for a new user who exists, and with RESOURCE_NOT_FOUND for another who does not.
func (c *Client) SetPassword(ctx context.Context, change PasswordChange) error {
	_, err := call[struct{}](ctx, c, OpSetPassword, change)
	return err
}

// Salts returns the salts and iterations that a Rotation of the user's password must have.
func (c *Client) Salts(ctx context.Context, user string) (Password, error) {
	return call[Password](ctx, c, OpSalts, SaltsQuery{user})
}

// Rotate changes a password. A repeat with the same password only changes how long the old one is kept.
func (c *Client) Rotate(ctx context.Context, rotation Rotation) (KeptPassword, error) {
	return call[KeptPassword](ctx, c, OpRotate, rotation)
}

// JAASUsers returns the listeners of one broker that have a password of their own for a user, by user.
func (c *Client) JAASUsers(ctx context.Context) (map[string][]string, error) {
	kept, err := call[KeptPasswords](ctx, c, OpKeptPasswords, struct{}{})
	return kept.JAAS, err
}

// KeptPasswords lists the old passwords that are still valid.
func (c *Client) KeptPasswords(ctx context.Context) (map[string]KeptPassword, error) {
	kept, err := call[KeptPasswords](ctx, c, OpKeptPasswords, struct{}{})
	return kept.Users, err
}
