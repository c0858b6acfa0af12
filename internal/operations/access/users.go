package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/scram"
)

// User is somebody who logs in with a password.
type User struct {
	Name       string    `json:"name"`
	Mechanisms []string  `json:"mechanisms"`
	OldUntil   time.Time `json:"old_password_until,omitzero" doc:"Left out unless an old password is still valid."`
}

// Users lists the users by name.
func Users(ctx context.Context, c *operations.Cluster) ([]User, error) {
	described, err := describeUsers(ctx, c)
	var kept map[string]admin.KeptPassword
	if err == nil {
		kept, err = c.Ikada.KeptPasswords(ctx)
		// Kafka and earlier releases keep no old passwords.
		if admin.IsUnsupported(err) {
			err = nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the users: %w", err)
	}
	users := []User{}
	for _, result := range described {
		user := User{Name: result.User, OldUntil: kept[result.User].Until}
		for _, info := range result.CredentialInfos {
			mechanism, _ := scram.Find(info.Mechanism)
			user.Mechanisms = append(user.Mechanisms, mechanism.Name)
		}
		users = append(users, user)
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users, nil
}

// describeUsers describes the named users, or all users if none is named.
func describeUsers(ctx context.Context, c *operations.Cluster, names ...string) ([]kmsg.DescribeUserSCRAMCredentialsResponseResult, error) {
	request := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, name := range names {
		request.Users = append(request.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: name})
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, err
	}
	err = operations.ResponseError(response.ErrorCode, response.ErrorMessage)
	for _, result := range response.Results {
		err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
	}
	return response.Results, err
}

// DeleteUsers deletes users, but not their ACLs. If one of them does not exist, it deletes none.
func DeleteUsers(ctx context.Context, c *operations.Cluster, names ...string) error {
	described, err := describeUsers(ctx, c, names...)
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for _, result := range described {
		for _, info := range result.CredentialInfos {
			if slices.Contains(names, result.User) { // A request that names nobody describes everybody.
				request.Deletions = append(request.Deletions, kmsg.AlterUserSCRAMCredentialsRequestDeletion{Name: result.User, Mechanism: info.Mechanism})
			}
		}
	}
	if err == nil {
		err = alterUsers(ctx, c, request)
	}
	if err != nil {
		return fmt.Errorf("cannot delete: %w", err)
	}
	return nil
}

// alterUsers changes all of a user's mechanisms at once where it can. Apache Kafka takes only one change for each user in
// a request, so the changes that it refuses for that reason are sent again one by one.
func alterUsers(ctx context.Context, c *operations.Cluster, request *kmsg.AlterUserSCRAMCredentialsRequest) error {
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return err
	}
	repeated := map[string]bool{}
	for _, result := range response.Results {
		if result.ErrorCode == kerr.DuplicateResource.Code && len(request.Deletions)+len(request.Upsertions) > 1 {
			repeated[result.User] = true
		} else {
			err = errors.Join(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
		}
	}
	for i, deletion := range request.Deletions {
		if err == nil && repeated[deletion.Name] {
			err = alterUsers(ctx, c, &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: request.Deletions[i : i+1]})
		}
	}
	for i, upsertion := range request.Upsertions {
		if err == nil && repeated[upsertion.Name] {
			err = alterUsers(ctx, c, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: request.Upsertions[i : i+1]})
		}
	}
	return err
}

// JAASWarning names those of the users who have a password in a listener's JAAS setting, which no operation changes.
// Call it before a change, since that may end the caller's own login. It is nil if the broker does not say.
func JAASWarning(ctx context.Context, c *operations.Cluster, names ...string) error {
	listeners, _ := c.Ikada.JAASUsers(ctx)
	var warnings []error
	for _, name := range names {
		for _, listener := range listeners[name] {
			warnings = append(warnings, fmt.Errorf("%q is a JAAS user of the listener %s, and that password still works with PLAIN; to change or remove it, "+
				"edit listener.name.%s.plain.sasl.jaas.config on every broker and restart them", name, listener, strings.ToLower(listener)))
		}
	}
	return errors.Join(warnings...)
}
