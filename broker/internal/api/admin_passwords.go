package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// salts returns what a client needs to salt a user's next password like the present one. A SCRAM login
// tells as much to anyone.
func (h *adminHandler) salts(ctx context.Context, _ *caller, query admin.SaltsQuery) (admin.Password, error) {
	password := admin.Password{User: query.User}
	if err := h.controller.CatchUp(ctx); err != nil {
		return password, err
	}
	user := h.image().User(query.User)
	if user == nil {
		return password, decide.ErrNoPasswordToKeep(query.User)
	}
	for _, c := range user.Credentials {
		password.Forms = append(password.Forms, admin.SaltedPassword{Mechanism: int8(c.Mechanism), Iterations: c.Iterations, Salt: c.Salt})
	}
	return password, nil
}

// rotate changes a password, and keeps the old one for a time.
func (h *adminHandler) rotate(ctx context.Context, c *caller, rotation admin.Rotation) (kept admin.KeptPassword, err error) {
	if len(rotation.Forms) == 0 || rotation.KeepMillis < 0 || rotation.KeepMillis > admin.MaxKeepOld.Milliseconds() {
		return kept, kafkaerr.New(kerr.InvalidRequest, "a rotation needs a password, and keeps the old one for 0 to %d days", admin.MaxKeepOld/(24*time.Hour))
	}
	now := time.Now().UnixMilli()
	keep := &decide.KeepOld{NowMillis: now, UntilMillis: now + rotation.KeepMillis}
	if err := h.storePassword(ctx, c, rotation.Password, decide.UserChange{KeepOld: keep}); err != nil {
		return kept, err
	}
	return keptPasswordOf(h.image().User(rotation.User), time.UnixMilli(now)), nil
}

// setPassword creates a user, or changes the password of one who exists.
func (h *adminHandler) setPassword(ctx context.Context, c *caller, change admin.PasswordChange) (struct{}, error) {
	if len(change.Forms) == 0 {
		return struct{}{}, kafkaerr.New(kerr.InvalidRequest, "the request has no password")
	}
	return struct{}{}, h.storePassword(ctx, c, change.Password, decide.UserChange{Exists: new(!change.NewUser)})
}

// storePassword checks a password, which has at least one form, and makes the change with its user and its credentials.
func (h *adminHandler) storePassword(ctx context.Context, c *caller, password admin.Password, change decide.UserChange) error {
	var request kmsg.AlterUserSCRAMCredentialsRequest
	for _, form := range password.Forms {
		request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: password.User, Mechanism: form.Mechanism, Iterations: form.Iterations, Salt: form.Salt, SaltedPassword: form.Salted,
		})
	}
	edit := userEdits(&request)[0]
	if edit.err != nil {
		return edit.err
	}
	defer c.spareSession()()
	change.Name, change.Set = edit.Name, edit.Set
	refusals, failure := h.controller.AlterUsers(ctx, []decide.UserChange{change})
	return c.warnIfOverLimit(itemError(refusals, failure, 0))
}

// keptPasswords says which users have a valid password besides the one that was last set.
func (h *adminHandler) keptPasswords(_ context.Context, c *caller, _ struct{}) (admin.KeptPasswords, error) {
	all, now := admin.KeptPasswords{Users: map[string]admin.KeptPassword{}, JAAS: map[string][]string{}}, time.Now()
	settings := c.access.settings()
	for _, listener := range settings.ProtectedPorts() {
		for user := range settings.Protection(listener).PlainUsers {
			all.JAAS[user] = append(all.JAAS[user], listener)
		}
	}
	for user := range h.image().Users() {
		if kept := keptPasswordOf(user, now); !kept.Until.IsZero() {
			all.Users[user.Name] = kept
		}
	}
	return all, nil
}

// keptPasswordOf says until when an old password of the user, who may be nil, is valid for some mechanism.
func keptPasswordOf(user *metadata.User, now time.Time) (kept admin.KeptPassword) {
	if user == nil {
		return kept
	}
	for _, c := range user.Credentials {
		if old := c.OldAt(now); old != nil && time.UnixMilli(old.UntilMillis).After(kept.Until) {
			kept.Until = time.UnixMilli(old.UntilMillis).UTC()
		}
	}
	return kept
}
