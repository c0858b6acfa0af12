package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// serves reports whether the source's version has an API.
func (s *source) serves(ctx context.Context, key kmsg.Key) (bool, error) {
	response, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, s)
	if err != nil {
		return false, s.explain(err)
	}
	return slices.ContainsFunc(response.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(key) }), nil
}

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

// surveyQuotas returns the quotas that the link copies, or nil if it copies none or cannot read them.
func (s *survey) surveyQuotas(ctx context.Context) (*[]metadata.Quota, error) {
	if s.link.SkipQuotas {
		return nil, nil
	}
	if served, err := s.source.serves(ctx, kmsg.DescribeClientQuotas); err != nil {
		return nil, err
	} else if !served {
		s.leaveOut("quotas: Kafka gives them out from version 2.6 on")
		return nil, nil
	}
	response, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, s.source)
	if err != nil {
		return nil, s.source.explain(err)
	}
	if response.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		s.leaveOut("quotas: the link's user lacks DescribeConfigs on the source's cluster")
		return nil, nil
	} else if response.ErrorCode != 0 {
		return nil, fmt.Errorf("the source's quotas cannot be read: %w", kerr.ErrorForCode(response.ErrorCode))
	}
	quotas, seen := []metadata.Quota{}, map[metadata.QuotaEntity]bool{}
	for _, entry := range response.Entries {
		switch limits := s.readQuota(entry); {
		case limits == metadata.Quota{Entity: limits.Entity}:
		case seen[limits.Entity]: // Kafka tells the spellings of an address apart.
			s.leaveOut("a second quota of %s", describeEntity(limits.Entity))
		default:
			quotas, seen[limits.Entity] = append(quotas, limits), true
		}
	}
	return &quotas, nil
}

// readQuota converts one of the source's quotas, and leaves out the limits that this cluster would refuse.
func (s *survey) readQuota(entry kmsg.DescribeClientQuotasResponseEntry) metadata.Quota {
	var parts []kmsg.AlterClientQuotasRequestEntryEntity
	var names []string
	for _, part := range entry.Entity {
		parts = append(parts, kmsg.AlterClientQuotasRequestEntryEntity(part))
		names = append(names, fmt.Sprintf("%.20s %.200q", part.Type, *cmp.Or(part.Name, new("<default>"))))
	}
	entity, refusal := quota.ReadEntity(parts)
	change := decide.QuotaChange{Entity: entity}
	for _, value := range entry.Values {
		if value.Key == admin.ProduceRate || value.Key == admin.FetchRate {
			value.Value = math.Trunc(value.Value) // Kafka with ZooKeeper may have a fraction.
		}
		err := refusal
		if err == nil {
			err = quota.AddOp(&change, kmsg.AlterClientQuotasRequestEntryOp{Key: value.Key, Value: value.Value})
		}
		if err != nil {
			s.leaveOut("the quota %.100s=%v of %s: %v", value.Key, value.Value, strings.Join(names, " and "), err)
		}
	}
	return change.Applied(metadata.Quota{})
}

func describeEntity(entity metadata.QuotaEntity) string {
	var parts []string
	for i, selector := range []metadata.QuotaSelector{entity.User, entity.Client, entity.Address} {
		switch kind := []string{admin.UserEntity, admin.ClientEntity, admin.AddressEntity}[i]; selector.Scope {
		case metadata.ScopeDefault:
			parts = append(parts, "the default "+kind)
		case metadata.ScopeNamed:
			parts = append(parts, fmt.Sprintf("%s %.200q", kind, selector.Name))
		}
	}
	return strings.Join(parts, " and ")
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
