package auth

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// MaxNameBytes bounds the name of a user, of a principal and of a resource pattern.
const MaxNameBytes = 4096

// ACL is one rule together with the resource pattern that it applies to. It is sent to the controller over the
// cluster port, hence the CBOR keys.
type ACL struct {
	Pattern metadata.ResourcePattern `cbor:"1,keyasint"`
	Rule    metadata.ACLEntry        `cbor:"2,keyasint"`
}

// NewACL converts an entry of a CreateAcls request. It refuses an ACL that could never match a request.
func NewACL(c kmsg.CreateACLsRequestCreation) (ACL, error) {
	acl := ACL{
		metadata.ResourcePattern{Type: c.ResourceType, Prefixed: c.ResourcePatternType == kmsg.ACLResourcePatternTypePrefixed, Name: c.ResourceName},
		metadata.ACLEntry{Principal: c.Principal, Host: c.Host, Operation: c.Operation, Deny: c.PermissionType == kmsg.ACLPermissionTypeDeny},
	}
	_, hostErr := parseHost(c.Host)
	var problem string
	switch {
	case c.ResourceType < kmsg.ACLResourceTypeTopic || c.ResourceType > kmsg.ACLResourceTypeUser:
		problem = "a specific type of resource"
	case c.ResourcePatternType != acl.PatternType():
		problem = "a literal or prefixed pattern"
	case c.Operation < kmsg.ACLOperationAll || c.Operation > kmsg.ACLOperationDescribeTokens:
		problem = "a specific operation, or ALL"
	case c.PermissionType != acl.Permission():
		problem = "the permission ALLOW or DENY"
	case c.ResourceName == "" || len(c.ResourceName) > MaxNameBytes:
		problem = "a resource name of 1 to 4096 bytes"
	case c.ResourceType == kmsg.ACLResourceTypeCluster && c.ResourceName != ClusterName:
		problem = "the name " + ClusterName + " for the cluster"
	case !hasValue(c.Principal, userPrefix) && !hasValue(c.Principal, groupPrefix) || len(c.Principal) > MaxNameBytes:
		problem = "a principal of the form User:NAME or Group:NAME, in up to 4096 bytes"
	case c.Principal == groupPrefix+metadata.Wildcard:
		problem = "the name of one group, or User:* for everyone"
	case c.Host != metadata.Wildcard && (hostErr != nil || strings.Contains(c.Host, "%")):
		problem = "a host that is *, an IP address or a network such as 10.0.0.0/8"
	default:
		return acl, nil
	}
	return acl, kafkaerr.New(kerr.InvalidRequest, "an ACL needs %s", problem)
}

// IsForGroup reports whether the principal is a group of users.
func (a ACL) IsForGroup() bool { return strings.HasPrefix(a.Rule.Principal, groupPrefix) }

// PatternType returns the pattern's type as Kafka's protocol numbers it.
func (a ACL) PatternType() kmsg.ACLResourcePatternType {
	if a.Pattern.Prefixed {
		return kmsg.ACLResourcePatternTypePrefixed
	}
	return kmsg.ACLResourcePatternTypeLiteral
}

// Permission returns ALLOW or DENY as Kafka's protocol numbers them.
func (a ACL) Permission() kmsg.ACLPermissionType {
	if a.Rule.Deny {
		return kmsg.ACLPermissionTypeDeny
	}
	return kmsg.ACLPermissionTypeAllow
}

// Filter selects ACLs. A field that is nil or ANY matches every value.
type Filter kmsg.DeleteACLsRequestFilter

// Check refuses a filter with a value that the protocol does not have.
func (f Filter) Check() error {
	if f.ResourceType < kmsg.ACLResourceTypeAny || f.ResourceType > kmsg.ACLResourceTypeUser ||
		f.ResourcePatternType < kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > kmsg.ACLOperationDescribeTokens ||
		f.PermissionType < kmsg.ACLPermissionTypeAny || f.PermissionType > kmsg.ACLPermissionTypeAllow {
		return kafkaerr.New(kerr.InvalidRequest, "the filter has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// Select lists the ACLs that match the filter, with those of one pattern next to each other.
func (f Filter) Select(image *metadata.Image) (acls []ACL) {
	lists := image.AccessLists()
	if f.ResourceName != nil && f.ResourceType != kmsg.ACLResourceTypeAny {
		lists = image.MatchingAccessLists(f.ResourceType, *f.ResourceName)
	}
	for list := range lists {
		if !f.matchesPattern(ACL{Pattern: list.Pattern}) {
			continue
		}
		for _, rule := range list.Entries {
			if acl := (ACL{list.Pattern, rule}); f.matchesRule(acl) {
				acls = append(acls, acl)
			}
		}
	}
	return acls
}

func (f Filter) matchesPattern(a ACL) bool {
	switch {
	case f.ResourceType != kmsg.ACLResourceTypeAny && f.ResourceType != a.Pattern.Type:
		return false
	case f.ResourcePatternType == kmsg.ACLResourcePatternTypeMatch:
		return f.ResourceName == nil || a.Pattern.Matches(*f.ResourceName)
	}
	return matches(f.ResourceName, a.Pattern.Name) && (f.ResourcePatternType == kmsg.ACLResourcePatternTypeAny || f.ResourcePatternType == a.PatternType())
}

func (f Filter) matchesRule(a ACL) bool {
	return matches(f.Principal, a.Rule.Principal) && matches(f.Host, a.Rule.Host) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Rule.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == a.Permission())
}

func matches(wanted *string, value string) bool { return wanted == nil || *wanted == value }
