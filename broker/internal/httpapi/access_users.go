package httpapi

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/access"
	"github.com/ikada-io/ikada/internal/units"
)

func (s *server) addUserRoutes() {
	handle(s, route{method: http.MethodGet, path: "/users", id: "listUsers", tag: accessTag, summary: "List the users who log in with a password"}, listUsers)
	handle(s, route{
		method: http.MethodPost, path: "/users", id: "createUser", tag: accessTag, summary: "Create a user", status: http.StatusCreated,
		description: "The password works with both SCRAM mechanisms and with PLAIN. The cluster keeps only salted hashes of it.",
	}, createUser)
	handle(s, route{
		method: http.MethodPut, path: "/users/{user}/password", id: "setPassword", tag: accessTag, summary: "Change a user's password",
		description: "Connections that logged in with the old password are closed within 5 seconds, or when keep_old has passed.",
	}, changePassword)
	handle(s, route{
		method: http.MethodDelete, path: "/users/{user}", id: "deleteUser", tag: accessTag, summary: "Delete a user",
		description: "The user's connections are closed within 5 seconds. The user's ACLs and quotas stay.",
	}, deleteUser)
}

func listUsers(ctx context.Context, c *operations.Cluster, in *ListQuery) (list[access.User], error) {
	users, err := access.Users(ctx, c)
	if err != nil {
		return list[access.User]{}, err
	}
	name := func(u access.User) string { return u.Name }
	return listOf(*in, users, name, orders[access.User]{"name": by(name)})
}

// UserPath is the user that a route's path names. It is exported so that huma sees it when it is embedded.
type UserPath struct {
	User string `path:"user" maxLength:"1000"`
}

type changedUser struct {
	access.User
	Warnings []string `json:"warnings"`
}

type newUser struct {
	Name     string `json:"name" maxLength:"1000"`
	Password string `json:"password" format:"password"`
}

func createUser(ctx context.Context, c *operations.Cluster, in *struct{ Body newUser }) (changedUser, error) {
	if strings.TrimSpace(in.Body.Name) != in.Body.Name {
		return changedUser{}, operations.Invalid("the name %q has space at its start or end", in.Body.Name)
	}
	return setPassword(ctx, c, in.Body.Name, func() (access.User, error) { return access.SetPasswordOf(ctx, c, in.Body.Name, in.Body.Password, true) })
}

type newPassword struct {
	Password string `json:"password" format:"password"`
	KeepOld  string `json:"keep_old,omitempty" doc:"How long the old password stays valid too, such as 24 h. Only one old password is kept."`
}

type passwordRequest struct {
	UserPath
	Body newPassword
}

func changePassword(ctx context.Context, c *operations.Cluster, in *passwordRequest) (changedUser, error) {
	if in.Body.KeepOld == "" {
		return setPassword(ctx, c, in.User, func() (access.User, error) { return access.SetPasswordOf(ctx, c, in.User, in.Body.Password, false) })
	}
	millis, err := units.ParseMillis(in.Body.KeepOld)
	if longest := admin.MaxKeepOld.Milliseconds(); millis > longest {
		err = errors.New("the longest is " + units.FormatMillis(longest))
	}
	if err != nil { // The text is not quoted, in case a password was typed in the wrong field.
		return changedUser{}, operations.Invalid("the time to keep the old password is not valid: %s", err)
	}
	keepOld := time.Duration(millis) * time.Millisecond
	return setPassword(ctx, c, in.User, func() (access.User, error) { return access.SetPassword(ctx, c, in.User, in.Body.Password, &keepOld) })
}

// setPassword calls set, which hashes a password, only for a caller who may change users.
func setPassword(ctx context.Context, c *operations.Cluster, name string, set func() (access.User, error)) (changedUser, error) {
	if err := access.RequireRightToSetPassword(ctx, c, name); err != nil {
		return changedUser{}, err
	}
	warning := access.JAASWarning(ctx, c, name)
	user, err := set()
	return changedUser{user, sentences(warning)}, err
}

type deletedUser struct {
	Name     string   `json:"name"`
	Warnings []string `json:"warnings"`
}

func deleteUser(ctx context.Context, c *operations.Cluster, in *UserPath) (deletedUser, error) {
	warning := access.JAASWarning(ctx, c, in.User)
	if err := access.DeleteUsers(ctx, c, in.User); err != nil {
		return deletedUser{}, errors.Join(err, warning)
	}
	return deletedUser{in.User, sentences(warning)}, nil
}
