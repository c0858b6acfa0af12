package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/admin"
)

// Allows reports whether the ACLs let a user of the HTTP port perform an operation. It records no denial, because
// the user has not tried anything.
func (a *AccessControl) Allows(principal tunnel.Principal, operation kmsg.ACLOperation, resource auth.Resource) bool {
	c, err := a.tunnelCaller(principal)
	return err == nil && c.may(operation, resource)
}

// AllowsAnyOfType is Allows for at least one resource of a type.
func (a *AccessControl) AllowsAnyOfType(principal tunnel.Principal, operation kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	c, err := a.tunnelCaller(principal)
	return err == nil && a.authorizer.AllowsAnyOfType(a.image(), c.Caller, operation, kind)
}

// AuthorizeOnCluster checks that a user of the HTTP port may perform an operation on the cluster, and
// records a denial of the action.
func (a *AccessControl) AuthorizeOnCluster(principal tunnel.Principal, operation kmsg.ACLOperation, action string) error {
	c, err := a.tunnelCaller(principal)
	if err != nil {
		return err
	}
	c.request.operation = admin.Operation(action)
	return c.authorize(operation, auth.Cluster)
}
