package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/access"
)

func (s *server) addACLRoutes() {
	handle(s, route{
		method: http.MethodGet, path: "/acls", id: "listACLs", tag: accessTag, summary: "List ACLs",
		description: "The filter searches principals and resource names. If ACLs are off, the status is 409.",
	}, listACLs)
	handle(s, route{
		method: http.MethodPost, path: "/acls", id: "createACLs", tag: accessTag, summary: "Allow or deny operations", status: http.StatusCreated,
		description: "One ACL is created for each principal, operation, resource and host. A producer needs write on its topic, and a consumer read on its topic and its group.",
	}, createACLs)
	handle(s, route{method: http.MethodDelete, path: "/acls", id: "deleteACL", tag: accessTag, summary: "Delete exactly one ACL"}, deleteACL)
}

var aclOrders = orders[access.ACL]{
	"principal":     by(func(a access.ACL) string { return a.Principal }),
	"permission":    by(func(a access.ACL) string { return a.Permission }),
	"operation":     by(func(a access.ACL) string { return a.Operation }),
	"resource_type": by(func(a access.ACL) string { return a.ResourceType }),
	"name":          by(func(a access.ACL) string { return a.Name }),
	"host":          by(func(a access.ACL) string { return a.Host }),
}

type listACLsRequest struct {
	ListQuery
	Principal       string `query:"principal" doc:"Keeps the ACLs that name exactly this principal."`
	Topic           string `query:"topic" doc:"Keeps the ACLs that apply to this topic, by a prefix or a wildcard too."`
	Group           string `query:"group" doc:"The same for a group."`
	TransactionalID string `query:"transactional_id" doc:"The same for a transactional ID."`
	Cluster         bool   `query:"cluster" doc:"Keeps the ACLs on the cluster itself."`
}

func listACLs(ctx context.Context, c *operations.Cluster, in *listACLsRequest) (list[access.ACL], error) {
	given := func(name string) []string {
		if name == "" {
			return nil
		}
		return []string{name}
	}
	filters, err := access.Selection{
		Principals: given(in.Principal), Topics: given(in.Topic), Groups: given(in.Group), TransactionalIDs: given(in.TransactionalID), Cluster: in.Cluster,
	}.Filters(access.AsJSON)
	if err != nil {
		return list[access.ACL]{}, err
	}
	acls, err := access.ACLs(ctx, c, filters)
	if err != nil {
		return list[access.ACL]{}, err
	}
	return listOf(in.ListQuery, acls, func(a access.ACL) string { return a.Principal + "\x00" + a.Name }, aclOrders)
}

type newACLs struct {
	Permission string `json:"permission" enum:"allow,deny" doc:"An ACL that denies prevails over any that allows."`
	access.Selection
}

func createACLs(ctx context.Context, c *operations.Cluster, in *struct{ Body newACLs }) (list[access.ACL], error) {
	filters, err := in.Body.Filters(access.AsJSON)
	if err != nil {
		return list[access.ACL]{}, err
	}
	permission, _ := kmsg.ParseACLPermissionType(in.Body.Permission) // The schema has checked it.
	created, err := access.CreateACLs(ctx, c, filters, permission)
	if err != nil && len(created) > 0 {
		err = fmt.Errorf("only %d of the %d ACLs were created: %w", len(created), len(filters), err)
	}
	return list[access.ACL]{Items: created, Total: len(created)}, err
}

// deleteACLRequest has the fields of an ACL as it is listed.
type deleteACLRequest struct {
	Principal    string `query:"principal" required:"true"`
	Permission   string `query:"permission" required:"true"`
	Operation    string `query:"operation" required:"true"`
	ResourceType string `query:"resource_type" required:"true"`
	PatternType  string `query:"pattern_type" required:"true"`
	Name         string `query:"name" required:"true"`
	Host         string `query:"host" required:"true"`
}

func deleteACL(ctx context.Context, c *operations.Cluster, in *deleteACLRequest) (access.ACL, error) {
	return access.ACL(*in), access.DeleteACL(ctx, c, access.ACL(*in))
}
