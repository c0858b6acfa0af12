package api

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

// The handler has no services, so an operation that passed its check would panic.
func TestEveryAdminOperationNeedsARightAndEveryChangeNeedsAlter(t *testing.T) {
	access := newAccess(t, new(auth.Authorizer), metadata.Record{AccessList: &metadata.AccessList{
		Pattern: metadata.ResourcePattern{Type: kmsg.ACLResourceTypeCluster, Name: auth.ClusterName},
		Entries: []metadata.ACLEntry{
			{Principal: "Group:admins", Host: metadata.Wildcard, Operation: kmsg.ACLOperationAll},
			{Principal: "Group:watchers", Host: metadata.Wildcard, Operation: opAlter, Deny: true},
		},
	}})
	run := func(operation admin.Operation, groups ...string) error {
		c := access.newCaller(new(net.TCPAddr))
		c.Principal, c.Groups = "User:ann", groups
		response := new(adminHandler).admin(t.Context(), &c, &admin.Request{Operation: operation, Body: []byte("{}")})
		return kerr.ErrorForCode(response.ErrorCode)
	}
	for operation, class := range auditedOperations {
		switch operation {
		case admin.OpReplication, admin.OpPartitions: // They cover only the topics that the caller may describe.
		case admin.OpLagHistory: // It covers only the groups and topics that the caller may describe.
		case admin.OpAudit:
			require.ErrorIs(t, run(operation, "Group:admins"), kerr.TopicAuthorizationFailed)
		default:
			require.ErrorIs(t, run(operation), kerr.ClusterAuthorizationFailed, operation)
		}
		if !class.readsOnly || operation == admin.OpSalts {
			require.ErrorIs(t, run(operation, "Group:admins", "Group:watchers"), kerr.ClusterAuthorizationFailed, operation)
		}
	}
}
