package client

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

var (
	createACLsOp      = define("create-acls", forEveryBroker, decide.CreateACLs).addingMetadata()
	deleteACLsOp      = define("delete-acls", forEveryBroker, decide.DeleteACLs)
	alterUsersOp      = define("alter-users", forEveryBroker, decide.AlterUsers).addingMetadata()
	createFirstUserOp = define("create-first-user", forCaller, decide.CreateFirstUser)
	alterQuotasOp     = define("alter-quotas", forEveryBroker, decide.AlterQuotas).addingMetadata()
)

// CreateACLs adds all of the ACLs or none. One that exists already is not an error.
func (c *Client) CreateACLs(ctx context.Context, acls []auth.ACL) error {
	if slices.ContainsFunc(acls, auth.ACL.IsForGroup) {
		if err := c.requireLevel(ctx, version.LevelGroupPrincipals, "ACLs for Group: principals"); err != nil {
			return err
		}
	}
	_, err := createACLsOp.call(ctx, c, acls)
	return err
}

// DeleteACLs removes those of the ACLs that exist.
func (c *Client) DeleteACLs(ctx context.Context, acls []auth.ACL) error {
	_, err := deleteACLsOp.call(ctx, c, acls)
	return err
}

// AlterUsers returns an error, or nil, for each change. No two changes may be for the same user.
func (c *Client) AlterUsers(ctx context.Context, changes []decide.UserChange) ([]*kafkaerr.Error, error) {
	if slices.ContainsFunc(changes, func(change decide.UserChange) bool { return change.KeepOld != nil }) {
		if err := c.requireLevel(ctx, version.LevelKeptPasswords, "old passwords that stay valid"); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(changes, func(change decide.UserChange) bool { return change.Exists != nil }) {
		if err := c.requireLevel(ctx, version.LevelHTTPChanges, "changes over HTTP"); err != nil {
			return nil, err
		}
	}
	return alterUsersOp.call(ctx, c, changes)
}

// CreateFirstUser creates the user, unless the cluster has any user already.
func (c *Client) CreateFirstUser(ctx context.Context, user metadata.User) error {
	_, err := createFirstUserOp.call(ctx, c, user)
	return err
}

// AlterQuotas returns an error, or nil, for each change. No two changes may be for the same entity.
func (c *Client) AlterQuotas(ctx context.Context, changes []decide.QuotaChange, validateOnly bool) ([]*kafkaerr.Error, error) {
	level, feature := decide.QuotaLevel(changes)
	if err := c.requireLevel(ctx, level, feature); err != nil {
		return nil, err
	}
	return alterQuotasOp.call(ctx, c, decide.AlterQuotasRequest{Changes: changes, ValidateOnly: validateOnly})
}
