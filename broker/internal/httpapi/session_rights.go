package httpapi

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/operations"
)

// Rights tells what the ACLs allow a caller, without recording a denial.
type Rights interface {
	Allows(tunnel.Principal, kmsg.ACLOperation, auth.Resource) bool
	AllowsAnyOfType(tunnel.Principal, kmsg.ACLOperation, kmsg.ACLResourceType) bool
}

// clusterRights names the operations that a caller may perform on the cluster.
func (s *server) clusterRights(caller tunnel.Principal) (names []string) {
	for _, operation := range []kmsg.ACLOperation{
		kmsg.ACLOperationDescribe, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationCreate,
	} {
		if s.Rights.Allows(caller, operation, auth.Cluster) {
			names = append(names, operations.EnumName(operation))
		}
	}
	return names
}

// usableParts names the parts of the console that have something to show to a caller, in the order of its menu.
func (s *server) usableParts(caller tunnel.Principal) (names []string) {
	onCluster := func(operation kmsg.ACLOperation) bool { return s.Rights.Allows(caller, operation, auth.Cluster) }
	cluster, configs := onCluster(kmsg.ACLOperationDescribe), onCluster(kmsg.ACLOperationDescribeConfigs)
	topics := s.Rights.AllowsAnyOfType(caller, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic)
	for _, part := range []struct {
		name   string
		usable bool
	}{
		{"overview", cluster},
		{"topics", topics || s.mayCreateTopics(caller)},
		{"groups", cluster || s.Rights.AllowsAnyOfType(caller, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup)},
		{"partitions", topics},
		{"moves", cluster}, {"links", cluster}, {"backup", cluster}, {"metadata", configs},
		{"users", cluster}, {"acls", cluster}, {"quotas", configs},
		{"audit", s.Rights.Allows(caller, kmsg.ACLOperationRead, auth.Topic(internaltopic.Audit))},
	} {
		if part.usable {
			names = append(names, part.name)
		}
	}
	return names
}

// mayCreateTopics reports whether there is any name under which a caller may create a topic.
func (s *server) mayCreateTopics(caller tunnel.Principal) bool {
	return s.Rights.Allows(caller, kmsg.ACLOperationCreate, auth.Cluster) ||
		s.Rights.AllowsAnyOfType(caller, kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic)
}
