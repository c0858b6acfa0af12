package api

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// This file says which function runs each admin operation, and which right on the cluster it needs.

// operation returns the function that runs an operation, or nil if this broker has none of that name.
func (h *adminHandler) operation(name admin.Operation) adminFunc {
	switch name {
	case admin.OpStatus:
		return requiring(opDescribe, fromJSON(h.clusterStatus))
	case admin.OpQuickStatus:
		return requiring(opDescribe, fromJSON(h.quickStatus))
	case admin.OpPartitions:
		return fromJSON(h.partitions)
	case admin.OpTraffic:
		return requiring(opDescribe, fromJSON(h.traffic))
	case admin.OpPlan:
		return requiring(opDescribe, fromJSON(h.plan))
	case admin.OpExecute:
		return requiring(opAlter, fromJSON(h.reassign))
	case admin.OpDecommission:
		return requiring(opAlter, fromJSON(h.decommission))
	case admin.OpRemove:
		return requiring(opAlter, fromJSON(h.removeBroker))
	case admin.OpRepair:
		return requiring(opAlter, fromJSON(h.repair))
	case admin.OpMeta:
		return requiring(opDescribeConfigs, fromJSON(h.meta))
	case admin.OpFinalize:
		return requiring(opAlter, fromJSON(h.finalize))
	case admin.OpRisks:
		return requiring(opDescribe, fromJSON(h.restartRisks))
	case admin.OpBackup:
		// A backup holds the users' credentials, and so needs the right to change them.
		return requiring(opAlter, fromJSON(h.backup))
	case admin.OpSalts:
		return requiring(opAlter, fromJSON(h.salts))
	case admin.OpSetPassword:
		return requiring(opAlter, fromJSON(h.setPassword))
	case admin.OpRotate:
		return requiring(opAlter, fromJSON(h.rotate))
	case admin.OpKeptPasswords:
		return requiring(opDescribe, fromJSON(h.keptPasswords))
	case admin.OpAudit:
		return fromJSON(h.readAudit)
	case admin.OpDiagnostics:
		return fromJSON(h.diagnose)
	case admin.OpLagHistory:
		return fromJSON(h.lagHistory)
	case admin.OpReplication:
		return fromJSON(h.replication)
	default:
		return h.linkOperation(name)
	}
}

// linkOperation returns the function that runs an operation on links, and passes any other name on. A link
// makes brokers connect to other machines, and creates topics and ACLs, so only the cluster's administrators control one.
func (h *adminHandler) linkOperation(name admin.Operation) adminFunc {
	switch name {
	case admin.OpLinks:
		return requiring(opDescribe, withoutCaller(h.links.Describe))
	case admin.OpCreateLink:
		return requiring(opAlter, withoutCaller(h.links.Create))
	case admin.OpAlterLink:
		return requiring(opAlter, withoutReply(h.links.Alter))
	case admin.OpDeleteLink:
		return requiring(opAlter, withoutReply(h.links.Delete))
	case admin.OpVerifyLink:
		return requiring(opAlter, withoutCaller(h.links.Verify))
	case admin.OpStopLink:
		return requiring(opAlter, withoutCaller(h.links.Stop))
	case admin.OpReverseLink:
		return requiring(opAlter, withoutCaller(h.links.Reverse))
	case admin.OpFinishReversal:
		return requiring(opAlter, withoutReply(h.links.FinishReversal))
	default:
		return h.backupOperation(name)
	}
}

// backupOperation returns the function that runs an operation on the backup, or nil if there is none of that name. A
// verification changes nothing, but downloads the whole store, so it too is for the cluster's administrators.
func (h *adminHandler) backupOperation(name admin.Operation) adminFunc {
	switch name {
	case admin.OpBackupStatus:
		return requiring(opDescribe, withoutCaller(h.backups.Status))
	case admin.OpBackUpNow:
		return requiring(opAlter, withoutCaller(h.backups.BackUpNow))
	case admin.OpSweepBackup:
		return requiring(opAlter, withoutCaller(h.backups.Sweep))
	case admin.OpVerifyBackup:
		return requiring(opAlter, withoutCaller(h.backups.Verify))
	case admin.OpRepairBackup:
		return requiring(opAlter, withoutCaller(h.backups.Repair))
	case admin.OpRestore:
		return requiring(opAlter, withoutCaller(h.backups.Restore))
	default:
		return nil
	}
}

// adminFunc runs one operation. Its body is JSON, and its result is sent as JSON.
type adminFunc func(ctx context.Context, c *caller, body []byte) (any, error)

// requiring runs next only for a caller who may perform the ACL operation on the cluster.
func requiring(onCluster kmsg.ACLOperation, next adminFunc) adminFunc {
	return func(ctx context.Context, c *caller, body []byte) (any, error) {
		if err := c.authorize(onCluster, auth.Cluster); err != nil {
			return nil, err
		}
		return next(ctx, c, body)
	}
}

// fromJSON decodes the body for handle. It refuses unknown fields, because the newer client that sent
// them would expect them to have an effect.
func fromJSON[Message, Reply any](handle func(context.Context, *caller, Message) (Reply, error)) adminFunc {
	return func(ctx context.Context, c *caller, body []byte) (any, error) {
		var message Message
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&message); err != nil {
			return nil, kafkaerr.New(kerr.InvalidRequest, "the request cannot be read: %v", err)
		}
		if err := c.beginOperation(ctx, body); err != nil {
			return nil, err
		}
		return handle(ctx, c, message)
	}
}

// withoutCaller is fromJSON for a function that need not know who is asking. It checks no right.
func withoutCaller[Message, Reply any](handle func(context.Context, Message) (Reply, error)) adminFunc {
	return fromJSON(func(ctx context.Context, _ *caller, message Message) (Reply, error) { return handle(ctx, message) })
}

// withoutReply is withoutCaller for a function that returns only an error.
func withoutReply[Message any](handle func(context.Context, Message) error) adminFunc {
	return withoutCaller(func(ctx context.Context, message Message) (struct{}, error) { return struct{}{}, handle(ctx, message) })
}
