package chart

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/operations"
)

// rule is an item of a user's acls in the chart's values. The schema lets it name exactly one resource.
type rule struct {
	Topic, Group, TransactionalID string
	Cluster, Prefixed, Deny       bool
	Operations                    []string
}

// acl is one of a principal's ACLs.
type acl struct {
	resource   kmsg.ACLResourceType
	name       string
	pattern    kmsg.ACLResourcePatternType
	host       string
	operation  kmsg.ACLOperation
	permission kmsg.ACLPermissionType
}

func expand(rules []rule) (acls []acl, err error) {
	for _, r := range rules {
		a := acl{
			resource: kmsg.ACLResourceTypeTopic, name: r.Topic, pattern: kmsg.ACLResourcePatternTypeLiteral, host: "*", permission: kmsg.ACLPermissionTypeAllow,
		}
		switch {
		case r.Group != "":
			a.resource, a.name = kmsg.ACLResourceTypeGroup, r.Group
		case r.TransactionalID != "":
			a.resource, a.name = kmsg.ACLResourceTypeTransactionalId, r.TransactionalID
		case r.Cluster:
			a.resource, a.name = kmsg.ACLResourceTypeCluster, "kafka-cluster"
		}
		if r.Prefixed {
			a.pattern = kmsg.ACLResourcePatternTypePrefixed
		}
		if r.Deny {
			a.permission = kmsg.ACLPermissionTypeDeny
		}
		for _, operation := range r.Operations {
			if a.operation, err = kmsg.ParseACLOperation(operation); err != nil {
				return nil, err
			}
			if !slices.Contains(acls, a) {
				acls = append(acls, a)
			}
		}
	}
	return acls, nil
}

// replaceACLs leaves the ACLs that stay untouched. At no moment does the principal have a right that it has neither
// before nor after: denials are added first and deleted last.
func replaceACLs(ctx context.Context, c *client.Client, principal string, rules []rule) (added, dropped int, err error) {
	wanted, err := expand(rules)
	if err != nil {
		return 0, 0, err
	}
	stored, err := describeACLs(ctx, c, principal)
	missing := func(from, in []acl, permission kmsg.ACLPermissionType) []acl {
		return slices.DeleteFunc(slices.Clone(from), func(a acl) bool { return a.permission != permission || slices.Contains(in, a) })
	}
	for _, order := range [][2]kmsg.ACLPermissionType{
		{kmsg.ACLPermissionTypeDeny, kmsg.ACLPermissionTypeAllow}, {kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny},
	} {
		create, drop := missing(wanted, stored, order[0]), missing(stored, wanted, order[1])
		if err == nil && len(create) > 0 {
			err = createACLs(ctx, c, principal, create)
		}
		if err == nil && len(drop) > 0 {
			err = deleteACLs(ctx, c, principal, drop)
		}
		added, dropped = added+len(create), dropped+len(drop)
	}
	return added, dropped, err
}

func describeACLs(ctx context.Context, c *client.Client, principal string) (acls []acl, err error) {
	request := kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: &principal,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, resource := range response.Resources {
		for _, entry := range resource.ACLs {
			acls = append(acls, acl{resource.ResourceType, resource.ResourceName, resource.ResourcePatternType, entry.Host, entry.Operation, entry.PermissionType})
		}
	}
	return acls, operations.ResponseError(response.ErrorCode, response.ErrorMessage)
}

func createACLs(ctx context.Context, c *client.Client, principal string, acls []acl) error {
	var request kmsg.CreateACLsRequest
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.resource, ResourceName: a.name, ResourcePatternType: a.pattern,
			Principal: principal, Host: a.host, Operation: a.operation, PermissionType: a.permission,
		})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

func deleteACLs(ctx context.Context, c *client.Client, principal string, acls []acl) error {
	var request kmsg.DeleteACLsRequest
	for _, a := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: a.resource, ResourceName: &a.name, ResourcePatternType: a.pattern,
			Principal: &principal, Host: &a.host, Operation: a.operation, PermissionType: a.permission,
		})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
	}
	return err
}
