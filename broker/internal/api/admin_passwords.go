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
	var request kmsg.AlterUserSCRAMCredentialsRequest
	for _, form := range rotation.Forms {
		request.Upsertions = append(request.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
			Name: rotation.User, Mechanism: form.Mechanism, Iterations: form.Iterations, Salt: form.Salt, SaltedPassword: form.Salted,
		})
	}
	edit, now := userEdits(&request)[0], time.Now().UnixMilli()
	if edit.err != nil {
		return kept, edit.err
	}
	defer c.spareSession()()
	edit.KeepOld = &decide.KeepOld{NowMillis: now, UntilMillis: now + rotation.KeepMillis}
	refusals, failure := h.controller.AlterUsers(ctx, []decide.UserChange{edit.UserChange})
	if err := itemError(refusals, failure, 0); err != nil {
		return kept, err
	}
	return keptPasswordOf(h.image().User(rotation.User), time.UnixMilli(now)), nil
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
