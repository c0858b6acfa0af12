package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations"
)

// ACL allows or denies one operation on one resource, or on those whose names have a prefix.
type ACL struct {
	Principal    string `json:"principal"`
	Permission   string `json:"permission" doc:"allow or deny."`
	Operation    string `json:"operation"`
	ResourceType string `json:"resource_type" doc:"topic, group, transactional-id or cluster."`
	PatternType  string `json:"pattern_type" doc:"literal or prefixed."`
	Name         string `json:"name"`
	Host         string `json:"host"`
}

func aclOf(c kmsg.CreateACLsRequestCreation) ACL {
	word := operations.EnumName
	return ACL{c.Principal, word(c.PermissionType), word(c.Operation), word(c.ResourceType), word(c.ResourcePatternType), c.ResourceName, c.Host}
}

// sorted orders ACLs by principal and then by resource, and drops repeats.
func sorted(acls []ACL) []ACL {
	slices.SortFunc(acls, func(a, b ACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.ResourceType, b.ResourceType), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.PatternType, b.PatternType), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Host, b.Host))
	})
	return append([]ACL{}, slices.Compact(acls)...)
}

// CreateACLs creates an ACL for each filter, for every host if it names none. It returns those that it has created,
// even beside an error.
func CreateACLs(ctx context.Context, c *operations.Cluster, filters []Filter, permission kmsg.ACLPermissionType) (created []ACL, _ error) {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, f := range filters {
		if f.ResourceName == nil || f.Principal == nil || f.Operation == kmsg.ACLOperationAny {
			return nil, operations.Invalid("an ACL needs a principal, an operation, and a topic, group, transactional ID or the cluster")
		}
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: f.ResourceType, ResourceName: *f.ResourceName, ResourcePatternType: f.ResourcePatternType,
			Principal: *f.Principal, Host: *cmp.Or(f.Host, new("*")), Operation: f.Operation, PermissionType: permission,
		})
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, err
	}
	for i, result := range response.Results[:min(len(response.Results), len(filters))] {
		if result.ErrorCode == 0 {
			created = append(created, aclOf(request.Creations[i]))
		}
		err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
	}
	return sorted(created), err
}

// ACLs lists the ACLs that the filters select. A name that is no prefix selects every ACL that applies to it, by a prefix
// or a wildcard too.
func ACLs(ctx context.Context, c *operations.Cluster, filters []Filter) (found []ACL, _ error) {
	for _, f := range filters {
		if f.ResourcePatternType == kmsg.ACLResourcePatternTypeLiteral {
			f.ResourcePatternType = kmsg.ACLResourcePatternTypeMatch
		}
		response, err := (&kmsg.DescribeACLsRequest{
			ResourceType: f.ResourceType, ResourceName: f.ResourceName, ResourcePatternType: f.ResourcePatternType,
			Principal: f.Principal, Host: f.Host, Operation: f.Operation, PermissionType: f.PermissionType,
		}).RequestWith(ctx, c.AnyBroker)
		if err == nil {
			err = operations.ResponseError(response.ErrorCode, response.ErrorMessage)
		}
		if err != nil {
			return nil, err
		}
		for _, r := range response.Resources {
			for _, a := range r.ACLs {
				found = append(found, aclOf(kmsg.CreateACLsRequestCreation{
					ResourceType: r.ResourceType, ResourceName: r.ResourceName, ResourcePatternType: r.ResourcePatternType,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.PermissionType,
				}))
			}
		}
	}
	return sorted(found), nil
}

// DeleteACLs deletes the ACLs of one permission that the filters select. It returns those that it has deleted, even
// beside an error, and fails if there are none.
func DeleteACLs(ctx context.Context, c *operations.Cluster, filters []Filter, permission kmsg.ACLPermissionType) (deleted []ACL, _ error) {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		if f.ResourceName == nil && f.Principal == nil {
			return nil, operations.Invalid("name a principal, or a topic, group, transactional ID or the cluster")
		}
		f.PermissionType = permission
		request.Filters = append(request.Filters, f)
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, err
	}
	for _, result := range response.Results {
		err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage))
		for _, m := range result.MatchingACLs {
			if m.ErrorCode != 0 {
				err = cmp.Or(err, operations.ResponseError(m.ErrorCode, m.ErrorMessage))
				continue
			}
			deleted = append(deleted, aclOf(kmsg.CreateACLsRequestCreation{
				ResourceType: m.ResourceType, ResourceName: m.ResourceName, ResourcePatternType: m.ResourcePatternType,
				Principal: m.Principal, Host: m.Host, Operation: m.Operation, PermissionType: m.PermissionType,
			}))
		}
	}
	if err == nil && len(deleted) == 0 {
		err = operations.NotFound("no ACL is selected; 'ikada acl list' shows those that exist")
	}
	return sorted(deleted), err
}

// DeleteACL deletes exactly one ACL, given as it is listed.
func DeleteACL(ctx context.Context, c *operations.Cluster, acl ACL) error {
	f := Filter{ResourceName: &acl.Name, Principal: &acl.Principal, Host: &acl.Host}
	// A word that does not parse leaves its field unknown. The words "any" and "match" would select several ACLs.
	f.ResourceType, _ = kmsg.ParseACLResourceType(acl.ResourceType)
	f.ResourcePatternType, _ = kmsg.ParseACLResourcePatternType(acl.PatternType)
	f.Operation, _ = kmsg.ParseACLOperation(acl.Operation)
	permission, _ := kmsg.ParseACLPermissionType(acl.Permission)
	if f.ResourceType <= kmsg.ACLResourceTypeAny || f.ResourcePatternType <= kmsg.ACLResourcePatternTypeMatch ||
		f.Operation <= kmsg.ACLOperationAny || permission <= kmsg.ACLPermissionTypeAny {
		return operations.Invalid("the permission, the operation, the resource type and the pattern type must be those of one ACL, as it is listed")
	}
	_, err := DeleteACLs(ctx, c, []Filter{f}, permission)
	return err
}
