package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// surveyACLs returns the ACLs that the link copies, or nil if it copies none or may not read them. Call surveyTopics first.
func (s *survey) surveyACLs(ctx context.Context) (*[]auth.ACL, error) {
	if s.link.SkipACLs {
		return nil, nil
	}
	request := kmsg.NewPtrDescribeACLsRequest()
	request.ResourceType, request.ResourcePatternType = kmsg.ACLResourceTypeAny, kmsg.ACLResourcePatternTypeAny
	request.Operation, request.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
	response, err := request.RequestWith(ctx, s.source)
	if err != nil {
		return nil, s.source.explain(err)
	}
	switch err := kerr.ErrorForCode(response.ErrorCode); {
	case errors.Is(err, kerr.SecurityDisabled):
		return nil, nil
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		s.aclsHidden = true
		s.leaveOut("ACLs: the link's user lacks Describe on the source's cluster")
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("the source's ACLs cannot be read: %w", err)
	}
	_, groups, err := selections(s.link)
	if err != nil {
		return nil, err
	}
	acls, topics := []auth.ACL{}, s.mirroredNames()
	for _, resource := range response.Resources {
		for _, rule := range resource.ACLs {
			acl, err := auth.NewACL(kmsg.CreateACLsRequestCreation{
				ResourceType: resource.ResourceType, ResourceName: resource.ResourceName, ResourcePatternType: resource.ResourcePatternType,
				Principal: rule.Principal, Host: rule.Host, Operation: rule.Operation, PermissionType: rule.PermissionType,
			})
			switch {
			case !s.concerns(acl.Pattern, topics, groups):
			case err != nil:
				s.leaveOut("the ACL %s: %v", describeACL(acl), err)
			case administersCluster(acl):
				s.leaveOut("the ACL %s: a link makes nobody an administrator of this cluster", describeACL(acl))
			case opensAuditTrail(acl):
				s.leaveOut("the ACL %s: a link lets nobody read this cluster's audit trail", describeACL(acl))
			default:
				acls = append(acls, acl)
			}
		}
	}
	return &acls, nil
}

// mirroredNames lists, in order, the topics that the link has or is about to have.
func (s *survey) mirroredNames() (names []string) {
	for topic := range s.image.TopicsOfLink(s.link.Name) {
		names = append(names, topic.Name)
	}
	for _, topic := range s.topics {
		names = append(names, topic.Name)
	}
	slices.Sort(names)
	return names
}

// concerns reports whether a pattern may match something that the link copies.
func (s *survey) concerns(pattern metadata.ResourcePattern, topics []string, groups selection) bool {
	switch {
	case pattern.Type == kmsg.ACLResourceTypeGroup:
		return pattern.Prefixed || pattern.Name == metadata.Wildcard || groups(pattern.Name)
	case pattern.Type != kmsg.ACLResourceTypeTopic || s.link.Topics == "" || pattern.Name == metadata.Wildcard:
		return true
	}
	first, _ := slices.BinarySearch(topics, pattern.Name)
	return first < len(topics) && pattern.Matches(topics[first])
}

// administersCluster reports whether an ACL gives control of the brokers, of users or of ACLs.
func administersCluster(acl auth.ACL) bool {
	powers := []kmsg.ACLOperation{kmsg.ACLOperationAll, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationClusterAction}
	return acl.Pattern.Type == kmsg.ACLResourceTypeCluster && !acl.Rule.Deny && slices.Contains(powers, acl.Rule.Operation)
}

// opensAuditTrail reports whether an ACL gives a right on the audit topic, which no wildcard or prefix does.
func opensAuditTrail(acl auth.ACL) bool {
	return !acl.Rule.Deny && acl.Pattern == metadata.ResourcePattern{Type: kmsg.ACLResourceTypeTopic, Name: internaltopic.Audit}
}

func describeACL(acl auth.ACL) string {
	return fmt.Sprintf("%s %.200q from %.100q to %s on %s %s %.200q", strings.ToLower(acl.Permission().String()), acl.Rule.Principal, acl.Rule.Host,
		acl.Rule.Operation, strings.ToLower(acl.PatternType().String()), strings.ToLower(acl.Pattern.Type.String()), acl.Pattern.Name)
}

// surveyUsers notes the source's SCRAM users that this cluster lacks.
func (s *survey) surveyUsers(ctx context.Context) {
	var response *kmsg.DescribeUserSCRAMCredentialsResponse
	if served, _ := s.source.serves(ctx, kmsg.DescribeUserSCRAMCredentials); served {
		response, _ = kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(ctx, s.source)
	}
	if response == nil || response.ErrorCode != 0 {
		s.leaveOut("users: no API gives out their passwords, and the source does not list their names; create them with 'ikada user'")
		return
	}
	for _, user := range response.Results {
		if user.ErrorCode == 0 && s.image.User(user.User) == nil {
			s.leaveOut("user %.200q: no API gives out its password; create it with 'ikada user'", user.User)
		}
	}
}
