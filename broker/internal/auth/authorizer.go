// Package auth decides who a client is, and what it may do. It does no I/O.
package auth

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

const (
	userPrefix = "User:"
	// Anonymous is the principal of a client that has shown neither a password nor a certificate.
	Anonymous = userPrefix + "ANONYMOUS"
	everyone  = userPrefix + metadata.Wildcard
	// ClusterName is the name of the one resource of the cluster's type.
	ClusterName = "kafka-cluster"
)

// Principal is the name by which ACLs know a user.
func Principal(user string) string { return userPrefix + user }

// UserOf undoes Principal.
func UserOf(principal string) string { return strings.TrimPrefix(principal, userPrefix) }

// Caller is who makes a request, and from where.
type Caller struct {
	Principal string
	Host      netip.Addr
}

// Resource is what a request acts on.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Cluster is the resource of the requests that concern no single topic, group or transactional ID.
var Cluster = Resource{kmsg.ACLResourceTypeCluster, ClusterName}

// Topic names a resource.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group names a resource.
func Group(id string) Resource { return Resource{kmsg.ACLResourceTypeGroup, id} }

// Transaction names a resource by its transactional ID.
func Transaction(id string) Resource { return Resource{kmsg.ACLResourceTypeTransactionalId, id} }

// Authorizer applies the ACLs of an Image. A nil Authorizer allows everything.
type Authorizer struct {
	SuperUsers []string
	// AllowIfNoACL opens the resources that no pattern selects to everyone.
	AllowIfNoACL bool
}

// Allows lets a denial win over any allowance.
func (a *Authorizer) Allows(image *metadata.Image, caller Caller, operation kmsg.ACLOperation, resource Resource) bool {
	if a == nil || slices.Contains(a.SuperUsers, caller.Principal) {
		return true
	}
	hasACL, allowed := false, false
	for list := range image.MatchingAccessLists(resource.Type, resource.Name) {
		hasACL = true
		for _, principal := range [...]string{caller.Principal, everyone} {
			for _, rule := range rulesOf(list, principal) {
				if !matchesOperation(rule, operation) || !matchesHost(rule.Host, caller.Host) {
					continue
				}
				if rule.Deny {
					return false
				}
				allowed = true
			}
		}
	}
	return allowed || !hasACL && a.AllowIfNoACL
}

// AllowsAnyOfType reports whether there could be a resource of this type on which the operation is allowed.
func (a *Authorizer) AllowsAnyOfType(image *metadata.Image, caller Caller, operation kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	const unforeseen = "\x00" // no pattern has it, so it stands for the names that none spells out
	if a.Allows(image, caller, operation, Resource{kind, unforeseen}) {
		return true
	}
	for list := range image.AccessLists() {
		name := list.Pattern.Name
		if list.Pattern.Prefixed {
			name += unforeseen
		}
		concerned := len(rulesOf(list, caller.Principal))+len(rulesOf(list, everyone)) > 0
		if list.Pattern.Type == kind && concerned && a.Allows(image, caller, operation, Resource{kind, name}) {
			return true
		}
	}
	return false
}

func rulesOf(list *metadata.AccessList, principal string) []metadata.ACLEntry {
	first, _ := slices.BinarySearchFunc(list.Entries, principal, func(r metadata.ACLEntry, p string) int { return strings.Compare(r.Principal, p) })
	end := first
	for end < len(list.Entries) && list.Entries[end].Principal == principal {
		end++
	}
	return list.Entries[first:end]
}

// matchesOperation lets an allowance, but no denial, imply the operation that only looks.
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

// parseHost takes an address or a network.
func parseHost(host string) (netip.Prefix, error) {
	if strings.Contains(host, "/") {
		return netip.ParsePrefix(host)
	}
	address, err := netip.ParseAddr(host)
	address = address.Unmap()
	return netip.PrefixFrom(address, address.BitLen()), err
}
