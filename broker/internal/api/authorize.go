package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// These are short names for the ACL operations that handlers check.
	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opClusterAction   = kmsg.ACLOperationClusterAction
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs
	opIdempotentWrite = kmsg.ACLOperationIdempotentWrite
)

// resourceTypes gives, for each type of resource, the error for a denial and the operations that a response's
// AuthorizedOperations field can list.
var resourceTypes = map[kmsg.ACLResourceType]struct {
	denial     *kerr.Error
	operations []kmsg.ACLOperation
}{
	kmsg.ACLResourceTypeTopic: {kerr.TopicAuthorizationFailed,
		[]kmsg.ACLOperation{opRead, opWrite, opCreate, opDelete, opAlter, opDescribe, opDescribeConfigs, opAlterConfigs}},
	kmsg.ACLResourceTypeGroup: {kerr.GroupAuthorizationFailed,
		[]kmsg.ACLOperation{opRead, opDelete, opDescribe, opDescribeConfigs, opAlterConfigs}},
	kmsg.ACLResourceTypeCluster: {kerr.ClusterAuthorizationFailed,
		[]kmsg.ACLOperation{opCreate, opAlter, opDescribe, opClusterAction, opDescribeConfigs, opAlterConfigs, opIdempotentWrite}},
	kmsg.ACLResourceTypeTransactionalId: {denial: kerr.TransactionalIDAuthorizationFailed},
}

// may reports whether the ACLs allow an operation, and logs nothing. It is for resources that the client has
// not named, such as the items of a list.
func (c *caller) may(operation kmsg.ACLOperation, resource auth.Resource) bool {
	return c.access.authorizer == nil || c.unchecked || c.access.authorizer.Allows(c.access.image(), c.Caller, operation, resource)
}

// authorize returns an error, and records the denial, unless the ACLs allow an operation. The error leaves out
// the resource's name, which a client that gave a topic ID may have no right to know.
func (c *caller) authorize(operation kmsg.ACLOperation, resource auth.Resource) error {
	if c.may(operation, resource) {
		return nil
	}
	c.recordDenial(operation, resource)
	return kafkaerr.New(resourceTypes[resource.Type].denial, "%s is not authorized: it needs %s on this %s", c.Principal, operation, resource.Type)
}

// authorizeTopic is authorize for a topic that the request names by name or, if byID, by ID. An unknown ID is
// refused here, because it might be known by the time that the handler looks it up again.
func (c *caller) authorizeTopic(operation kmsg.ACLOperation, name string, id metadata.TopicID, byID bool) error {
	if byID && c.access.authorizer != nil {
		topic := c.access.image().Topic(id)
		if topic == nil {
			return kerr.UnknownTopicID
		}
		name = topic.Name
	}
	return c.authorize(operation, auth.Topic(name))
}

// authorizeCreation checks the right to create a topic, which may be granted on it or on the cluster.
func (c *caller) authorizeCreation(topic string) error {
	return c.authorizeEither(opCreate, opCreate, auth.Topic(topic))
}

// authorizeEither passes if the caller may perform onCluster on the cluster, or operation on the resource.
func (c *caller) authorizeEither(onCluster, operation kmsg.ACLOperation, resource auth.Resource) error {
	if c.may(onCluster, auth.Cluster) {
		return nil
	}
	return c.authorize(operation, resource)
}

// allowedOperations returns the bits of a response's AuthorizedOperations field (KIP-430).
func (c *caller) allowedOperations(resource auth.Resource) (bits int32) {
	for _, operation := range resourceTypes[resource.Type].operations {
		if c.may(operation, resource) {
			bits |= 1 << operation
		}
	}
	return bits
}

// clusterOperations is allowedOperations for the cluster, which only a caller who may describe it is told.
func (c *caller) clusterOperations() int32 {
	if !c.may(opDescribe, auth.Cluster) {
		return 0
	}
	return c.allowedOperations(auth.Cluster)
}

// filterAllowed keeps the items that pass the check, in the same array, and passes each other one to refuse.
func filterAllowed[T any](items []T, check func(T) error, refuse func(T, error)) []T {
	kept := items[:0]
	for _, item := range items {
		if err := check(item); err != nil {
			refuse(item, err)
		} else {
			kept = append(kept, item)
		}
	}
	return kept
}

// authorizedGroups is filterAllowed for group IDs.
func (c *caller) authorizedGroups(operation kmsg.ACLOperation, ids []string, refuse func(id string, err error)) []string {
	return filterAllowed(ids, func(id string) error { return c.authorize(operation, auth.Group(id)) }, refuse)
}

// hidesTopic reports whether a topic must be left out of what the caller sees.
func (c *caller) hidesTopic(name string) bool { return !c.may(opDescribe, auth.Topic(name)) }
