package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/scram"
)

// MaxPasswordBytes is the length of the longest password.
const MaxPasswordBytes = 4096

// CheckUserName refuses a principal in the place of a user's name.
func CheckUserName(name string) error {
	if kind, bare, found := strings.Cut(name, ":"); found && strings.EqualFold(kind, "User") {
		return operations.Invalid("%.300q is a principal, as in an ACL; the name that its user logs in with is %.300q, so give that", name, bare)
	}
	return nil
}

// checkPassword refuses a password that could not be read back from a password file. No error quotes it.
func checkPassword(password string) error {
	if len(password) > MaxPasswordBytes {
		return operations.Invalid("a password has at most %d bytes", MaxPasswordBytes)
	}
	if parsed, err := config.ParsePassword([]byte(password), ""); err != nil || parsed != password {
		return operations.Invalid("a password is one line of text, with no space at its ends")
	}
	return nil
}

// RequireRightToSetPassword fails unless the caller may change users. A server calls it before it sets a password, so that
// only those callers can make it hash a password.
func RequireRightToSetPassword(ctx context.Context, c *operations.Cluster, name string) error {
	described, err := (&kmsg.DescribeClusterRequest{IncludeClusterAuthorizedOperations: true, EndpointType: 1}).RequestWith(ctx, c.AnyBroker)
	if err != nil || described.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationAlter) != 0 {
		return err
	}
	// The broker words the denial, and audits it. This request has no password, so it cannot succeed.
	return c.Ikada.SetPassword(ctx, admin.PasswordChange{Password: admin.Password{User: name}})
}

// SetPassword creates a user or replaces the password, for every mechanism. It sends only salted forms. Unless keepOld is nil,
// the old password stays valid for that long.
func SetPassword(ctx context.Context, c *operations.Cluster, name, password string, keepOld *time.Duration) (User, error) {
	return checkAndStore(name, password, func() (time.Time, error) {
		if keepOld != nil {
			return rotatePassword(ctx, c, name, password, *keepOld)
		}
		return time.Time{}, replacePassword(ctx, c, name, password)
	})
}

// SetPasswordOf is SetPassword for a user who must be new, or else must exist. The controller checks that as it makes the
// change, so it needs an Ikada cluster.
func SetPasswordOf(ctx context.Context, c *operations.Cluster, name, password string, newUser bool) (User, error) {
	return checkAndStore(name, password, func() (time.Time, error) {
		forms, err := saltPassword(password, nil)
		if err == nil {
			err = c.Ikada.SetPassword(ctx, admin.PasswordChange{Password: admin.Password{User: name, Forms: forms}, NewUser: newUser})
		}
		return time.Time{}, err
	})
}

// checkAndStore calls store if the name and the password are valid, and describes the user afterwards.
func checkAndStore(name, password string, store func() (oldUntil time.Time, _ error)) (User, error) {
	user := User{Name: name}
	for _, mechanism := range scram.Mechanisms {
		user.Mechanisms = append(user.Mechanisms, mechanism.Name)
	}
	err := errors.Join(CheckUserName(name), checkPassword(password))
	if err == nil {
		user.OldUntil, err = store()
	}
	if err != nil {
		return user, fmt.Errorf("cannot set user %.300q: %w", name, err)
	}
	return user, nil
}

// saltPassword salts a password for every mechanism. It uses the salt and the iterations of the form in like
// for that mechanism, or else a new salt.
func saltPassword(password string, like []admin.SaltedPassword) (forms []admin.SaltedPassword, err error) {
	for _, mechanism := range scram.Mechanisms {
		form := admin.SaltedPassword{Mechanism: mechanism.ID, Iterations: scram.MinIterations, Salt: scram.NewSalt()}
		if i := slices.IndexFunc(like, func(other admin.SaltedPassword) bool { return other.Mechanism == mechanism.ID }); i >= 0 {
			form = like[i]
		}
		if form.Iterations < scram.MinIterations || form.Iterations > scram.MaxIterations {
			return nil, errors.New("the broker asks for a number of iterations that SCRAM does not allow")
		}
		if form.Salted, err = mechanism.SaltPassword(password, form.Salt, form.Iterations); err != nil {
			return nil, err
		}
		forms = append(forms, form)
	}
	return forms, nil
}

// replacePassword creates a user or replaces the password, through Kafka's own request.
func replacePassword(ctx context.Context, c *operations.Cluster, name, password string) error {
	forms, err := saltPassword(password, nil)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for _, form := range forms {
		request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: name, Mechanism: form.Mechanism, Iterations: form.Iterations, Salt: form.Salt, SaltedPassword: form.Salted,
		})
	}
	return alterUsers(ctx, c, request)
}

// rotatePassword replaces a password, and returns until when the old one is valid. The two share their salts,
// because a broker gives a SCRAM client only one.
func rotatePassword(ctx context.Context, c *operations.Cluster, name, password string, keep time.Duration) (time.Time, error) {
	next, err := c.Ikada.Salts(ctx, name)
	if err != nil {
		return time.Time{}, err
	}
	if next.Forms, err = saltPassword(password, next.Forms); err != nil {
		return time.Time{}, err
	}
	kept, err := c.Ikada.Rotate(ctx, admin.Rotation{Password: next, KeepMillis: keep.Milliseconds()})
	return kept.Until, err
}
