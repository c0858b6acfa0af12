package access

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/scram"
)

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

// setPassword creates a user or replaces the password, through Kafka's own request.
func setPassword(ctx context.Context, c *client.Client, name, password string) error {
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
func rotatePassword(ctx context.Context, c *client.Client, name, password string, keep time.Duration) (time.Time, error) {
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

// addKeptPasswords fills in the users' OldUntil. Kafka and earlier releases keep no old passwords.
func addKeptPasswords(ctx context.Context, c *client.Client, users []user) error {
	kept, err := c.Ikada.KeptPasswords(ctx)
	if errors.Is(err, admin.ErrNotIkada) || errors.Is(err, kerr.UnsupportedVersion) {
		return nil
	}
	for i := range users {
		users[i].OldUntil = kept[users[i].Name].Until
	}
	return err
}
