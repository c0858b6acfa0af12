package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// securityHandler answers the requests that administer ACLs, SCRAM users and client quotas.
type securityHandler struct {
	image      func() *metadata.Image
	controller *client.Client
}

// authorizeACLs checks an operation on the ACLs themselves, and fails if ACLs are off.
func (c *caller) authorizeACLs(operation kmsg.ACLOperation) error {
	if c.access.authorizer == nil {
		return kafkaerr.New(kerr.SecurityDisabled, "ACLs are off; set authorizer.class.name=standard on every broker")
	}
	return c.authorize(operation, auth.Cluster)
}

// patternType returns the pattern type of a request. Version 0 has no such field, and means literal (KIP-290).
func patternType(version int16, given kmsg.ACLResourcePatternType) kmsg.ACLResourcePatternType {
	if version == 0 {
		return kmsg.ACLResourcePatternTypeLiteral
	}
	return given
}

func (h *securityHandler) describeACLs(_ context.Context, c *caller, r *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	filter := auth.Filter{
		ResourceType: r.ResourceType, ResourceName: r.ResourceName, ResourcePatternType: patternType(r.Version, r.ResourcePatternType),
		Principal: r.Principal, Host: r.Host, Operation: r.Operation, PermissionType: r.PermissionType,
	}
	if err := cmp.Or(c.authorizeACLs(opDescribe), filter.Check()); err != nil {
		return &kmsg.DescribeACLsResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response, acls := kmsg.NewPtrDescribeACLsResponse(), filter.Select(h.image())
	for i, acl := range acls {
		if i == 0 || acl.Pattern != acls[i-1].Pattern {
			response.Resources = append(response.Resources,
				kmsg.DescribeACLsResponseResource{ResourceType: acl.Pattern.Type, ResourceName: acl.Pattern.Name, ResourcePatternType: acl.PatternType()})
		}
		resource := &response.Resources[len(response.Resources)-1]
		resource.ACLs = append(resource.ACLs, kmsg.DescribeACLsResponseResourceACL{
			Principal: acl.Rule.Principal, Host: acl.Rule.Host, Operation: acl.Rule.Operation, PermissionType: acl.Permission(),
		})
	}
	return response
}

func (h *securityHandler) createACLs(ctx context.Context, c *caller, request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	failure, itemErrors := c.authorizeACLs(opAlter), make([]error, len(request.Creations))
	var acls []auth.ACL
	for i, creation := range request.Creations {
		creation.ResourcePatternType = patternType(request.Version, creation.ResourcePatternType)
		acl, err := auth.NewACL(creation)
		if itemErrors[i] = cmp.Or(failure, err); itemErrors[i] == nil {
			acls = append(acls, acl)
		}
	}
	if len(acls) > 0 {
		ctx, cancel := withTimeout(ctx, 0)
		defer cancel()
		failure = c.warnIfOverLimit(h.controller.CreateACLs(ctx, acls))
	}
	response := kmsg.NewPtrCreateACLsResponse()
	for _, refused := range itemErrors {
		err := cmp.Or(refused, failure)
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	return response
}

// maxACLMatches bounds the response to a request whose filters select the same ACLs again and again.
const maxACLMatches = 200_000

// deleteACLs selects the ACLs here, and then has the controller delete exactly those. If the controller
// applied the filters and had to be asked twice, its second answer would list nothing.
func (h *securityHandler) deleteACLs(ctx context.Context, c *caller, request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	failure := c.authorizeACLs(opAlter)
	if failure == nil {
		failure = h.controller.CatchUp(ctx)
	}
	response := &kmsg.DeleteACLsResponse{Results: make([]kmsg.DeleteACLsResponseResult, len(request.Filters))}
	var matched []auth.ACL
	for i := 0; i < len(request.Filters) && failure == nil; i++ {
		filter, result := auth.Filter(request.Filters[i]), &response.Results[i]
		filter.ResourcePatternType = patternType(request.Version, filter.ResourcePatternType)
		if err := filter.Check(); err != nil {
			result.ErrorCode, result.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
			continue
		}
		for _, acl := range filter.Select(h.image()) {
			matched, result.MatchingACLs = append(matched, acl), append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: acl.Pattern.Type, ResourceName: acl.Pattern.Name, ResourcePatternType: acl.PatternType(),
				Principal: acl.Rule.Principal, Host: acl.Rule.Host, Operation: acl.Rule.Operation, PermissionType: acl.Permission(),
			})
		}
		if failure = ctx.Err(); len(matched) > maxACLMatches {
			failure = kafkaerr.New(kerr.PolicyViolation, "one request deletes at most %d ACLs", maxACLMatches)
		}
	}
	if failure == nil && len(matched) > 0 {
		failure = h.controller.DeleteACLs(ctx, matched)
	}
	for i := 0; i < len(response.Results) && failure != nil; i++ {
		response.Results[i] = kmsg.DeleteACLsResponseResult{ErrorCode: kafkaerr.Code(failure), ErrorMessage: kafkaerr.Message(failure)}
	}
	return response
}
