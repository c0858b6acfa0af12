// Package auth decides who a client is and what it may do. It does no I/O, and reads users and ACLs from
// the metadata.Image that it is given.
//
// An Exchange runs one SASL login, and its Session says whether the login still holds. An Authorizer
// applies ACLs as Kafka's StandardAuthorizer does, and also those for a caller's groups. ACL and Filter serve
// the requests that administer ACLs.
package auth

import (
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

const (
	userPrefix  = "User:"
	groupPrefix = "Group:"
	// denialsPrefix is that of OnlyForDenials. No ACL has a principal that begins with it.
	denialsPrefix = "Denials:"
	// Anonymous is the principal of a client that has presented neither a password nor a certificate.
	Anonymous = userPrefix + "ANONYMOUS"
	everyone  = userPrefix + metadata.Wildcard
	// ClusterName is the name of the cluster resource in ACLs.
	ClusterName = "kafka-cluster"
)

// Principal returns the name by which ACLs refer to a user.
func Principal(user string) string { return userPrefix + user }

// UserOf is the inverse of Principal.
func UserOf(principal string) string { return strings.TrimPrefix(principal, userPrefix) }

// OnlyForDenials returns the entry of Caller.Groups with which the denials for a principal apply, and none of its rights.
func OnlyForDenials(principal string) string { return denialsPrefix + principal }

// Caller is who makes a request, and from where.
type Caller struct {
	Principal string
	Host      netip.Addr
	// Groups are the caller's further principals, such as Group:payments, in order. They come from its token,
	// or are other spellings of its certificate's subject. They must not be modified.
	Groups []string
}

// is reports whether a principal is the caller's own, or one of its groups.
func (c Caller) is(principal string) bool {
	_, isMember := slices.BinarySearch(c.Groups, principal)
	return isMember || principal == c.Principal
}

// rulesIn yields the rules of a list that are for the caller, for one of its groups, or for everyone.
func (c Caller) rulesIn(list *metadata.AccessList) iter.Seq[metadata.ACLEntry] {
	return func(yield func(metadata.ACLEntry) bool) {
		groups := c.Groups
		if len(groups) > 0 && strings.HasPrefix(groups[0], groupPrefix) && !strings.HasPrefix(list.Entries[0].Principal, groupPrefix) {
			groups = nil // Rules for groups sort first, so this list has none.
		}
		for _, principals := range [...][]string{{c.Principal, everyone}, groups} {
			for _, principal := range principals {
				principal, onlyDenials := strings.CutPrefix(principal, denialsPrefix)
				for _, rule := range rulesOf(list, principal) {
					if (rule.Deny || !onlyDenials) && !yield(rule) {
						return
					}
				}
			}
		}
	}
}

// Resource is what a request acts on.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Cluster is the resource of the requests that concern no single topic, group or transactional ID.
var Cluster = Resource{kmsg.ACLResourceTypeCluster, ClusterName}

// Topic returns the resource for a topic.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group returns the resource for a group.
func Group(id string) Resource { return Resource{kmsg.ACLResourceTypeGroup, id} }

// Transaction returns the resource for a transactional ID.
func Transaction(id string) Resource { return Resource{kmsg.ACLResourceTypeTransactionalId, id} }

// Authorizer applies the ACLs of an Image. A nil Authorizer allows everything.
type Authorizer struct {
	SuperUsers []string
	// AllowIfNoACL opens a resource to everyone if no ACL's pattern matches it
	// (allow.everyone.if.no.acl.found).
	AllowIfNoACL bool
}

// Allows reports whether the caller may perform the operation on the resource. A DENY wins over any ALLOW.
func (a *Authorizer) Allows(image *metadata.Image, caller Caller, operation kmsg.ACLOperation, resource Resource) bool {
	if a == nil || slices.ContainsFunc(a.SuperUsers, caller.is) {
		return true
	}
	// The audit trail names every user and resource, so only an ACL for exactly its topic opens it. Any ACL can close it.
	// A user's topic of that name, from before the trail, is like any other.
	isAudit := resource.Name == internaltopic.Audit && resource.Type == kmsg.ACLResourceTypeTopic &&
		(internaltopic.IsAuditAt(resource.Name, image.Cluster().Level) || image.TopicNamed(resource.Name) == nil)
	hasACL, allowed := isAudit, false
	for list := range image.MatchingAccessLists(resource.Type, resource.Name) {
		hasACL = true
		for rule := range caller.rulesIn(list) {
			if !matchesOperation(rule, operation) || !matchesHost(rule.Host, caller.Host) {
				continue
			}
			if rule.Deny {
				return false
			}
			allowed = allowed || !isAudit || list.Pattern == metadata.ResourcePattern{Type: resource.Type, Name: resource.Name}
		}
	}
	return allowed || !hasACL && a.AllowIfNoACL
}

// AllowsAnyOfType reports whether there could be some resource of a type on which the caller may perform the
// operation (KIP-679).
func (a *Authorizer) AllowsAnyOfType(image *metadata.Image, caller Caller, operation kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	const anyOther = "\x00" // No pattern contains this, so it stands for the names that no ACL spells out.
	if a.Allows(image, caller, operation, Resource{kind, anyOther}) {
		return true
	}
	for list := range image.AccessLists() {
		name := list.Pattern.Name
		if list.Pattern.Prefixed {
			name += anyOther
		}
		concerned := false
		for range caller.rulesIn(list) {
			concerned = true
			break
		}
		if list.Pattern.Type == kind && concerned && a.Allows(image, caller, operation, Resource{kind, name}) {
			return true
		}
	}
	return false
}

// rulesOf returns the rules for one principal, which are next to each other in a sorted list.
func rulesOf(list *metadata.AccessList, principal string) []metadata.ACLEntry {
	first, _ := slices.BinarySearchFunc(list.Entries, principal, func(r metadata.ACLEntry, p string) int { return strings.Compare(r.Principal, p) })
	end := first
	for end < len(list.Entries) && list.Entries[end].Principal == principal {
		end++
	}
	return list.Entries[first:end]
}

// matchesOperation reports whether a rule applies to an operation. A rule that allows reading or changing
// something also allows describing it, but a rule that denies implies nothing.
func matchesOperation(rule metadata.ACLEntry, operation kmsg.ACLOperation) bool {
	switch rule.Operation {
	case operation, kmsg.ACLOperationAll:
		return true
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return !rule.Deny && operation == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return !rule.Deny && operation == kmsg.ACLOperationDescribeConfigs
	default:
		return false
	}
}

func matchesHost(host string, address netip.Addr) bool {
	if host == metadata.Wildcard {
		return true
	}
	network, err := parseHost(host)
	return err == nil && network.Contains(address.Unmap().WithZone(""))
}

// parseHost parses an ACL's host, which is an IP address or a network in CIDR notation.
func parseHost(host string) (netip.Prefix, error) {
	if strings.Contains(host, "/") {
		return netip.ParsePrefix(host)
	}
	address, err := netip.ParseAddr(host)
	address = address.Unmap()
	return netip.PrefixFrom(address, address.BitLen()), err
}
