package api

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/backup"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/diagnostics"
	"github.com/ikada-io/ikada/broker/internal/laghistory"
	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/repair"
	"github.com/ikada-io/ikada/broker/internal/share"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/storage"
)

// adminHandler answers the private API through which the ikada command does what Kafka's protocol has no
// request for. Package admin defines its operations.
type adminHandler struct {
	image      func() *metadata.Image
	changed    func() <-chan struct{}
	view       func() status.View
	unready    func() string
	controller *client.Client
	logs       *storage.LogManager
	metrics    *metrics.Registry
	repairs    *repair.Service
	trail      *auditlog.Trail
	links      *link.Service
	shares     *share.Manager
	backups    *backup.Service
	groups     *group.Coordinator
	lag        *laghistory.Service

	transactions *txn.Coordinator
	diagnostics  *diagnostics.Reporter
}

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

// admin runs one of Ikada's own operations.
func (h *adminHandler) admin(ctx context.Context, c *caller, request *admin.Request) *admin.Response {
	ctx, cancel := withTimeout(ctx, request.TimeoutMillis)
	defer cancel()
	var response admin.Response
	var reply any
	var err error = kafkaerr.New(kerr.UnsupportedVersion, "this broker knows no operation named %.100q", request.Operation)
	if handle := h.operation(request.Operation); handle != nil {
		c.request.operation = request.Operation
		reply, err = handle(c.withActor(ctx), c, request.Body)
		c.recordOperation(request.Body, err)
	}
	if err == nil {
		response.Body, err = json.Marshal(reply)
	}
	response.ErrorCode, response.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
	return &response
}

func (h *adminHandler) clusterStatus(ctx context.Context, c *caller, _ struct{}) (admin.Status, error) {
	return h.statusWith(c, h.controller.ReplicaSizes(ctx)), nil
}

func (h *adminHandler) quickStatus(_ context.Context, c *caller, _ struct{}) (admin.Status, error) {
	return h.statusWith(c, nil), nil
}

// statusWith describes the cluster, and adds what only this broker knows about itself.
func (h *adminHandler) statusWith(c *caller, sizes decide.ReplicaSizes) admin.Status {
	result := h.view().Status(sizes, c.listener)
	result.Unready, result.LinkProblems = h.unready(), h.links.Problems()
	result.ShareProblems, result.BackupProblems = h.shares.Problems(), h.backups.Problems()
	result.CoordinatorProblems = append(h.groups.Problems(result.AnsweredBy), h.transactions.Problems(result.AnsweredBy)...)
	for _, replica := range repair.CorruptReplicas(h.image(), result.AnsweredBy, h.logs) {
		result.AddCorrupt(replica)
	}
	return result
}

func (h *adminHandler) repair(ctx context.Context, _ *caller, request admin.RepairRequest) (admin.Repair, error) {
	return h.repairs.Repair(ctx, request)
}

// replication explains the replication state of topics. It needs no right on the cluster, because it covers
// only topics that the caller may describe.
func (h *adminHandler) replication(_ context.Context, c *caller, query admin.ReplicationQuery) (admin.Replication, error) {
	return status.Replication(h.image(), func(topic string) bool {
		return (query.Topic == "" || query.Topic == topic) && c.may(opDescribe, auth.Topic(topic))
	}), nil
}

// finalize raises the cluster level.
func (h *adminHandler) finalize(ctx context.Context, _ *caller, wanted admin.Level) (admin.Level, error) {
	inForce, err := h.controller.RaiseLevel(ctx, wanted.Level)
	return admin.Level{Level: inForce}, err
}

// restartRisks says what restarting a broker would put at risk, judging by the controller's latest metadata.
func (h *adminHandler) restartRisks(ctx context.Context, _ *caller, restart admin.RestartRisksRequest) (admin.Risks, error) {
	if err := h.controller.CatchUp(ctx); err != nil {
		return admin.Risks{}, err
	}
	return admin.Risks{Risks: h.view().RestartRisks(restart.Broker)}, nil
}

func (h *adminHandler) traffic(context.Context, *caller, struct{}) (admin.TrafficHistory, error) {
	return admin.TrafficHistory{Samples: h.metrics.History()}, nil
}

// plan proposes reassignments, and changes nothing.
func (h *adminHandler) plan(ctx context.Context, _ *caller, request admin.PlanRequest) (admin.Plan, error) {
	if err := h.controller.CatchUp(ctx); err != nil {
		return admin.Plan{}, err
	}
	sizes := h.controller.ReplicaSizes(ctx)
	return status.Plan(h.image(), sizes, request)
}

// reassign starts the reassignments of a plan.
func (h *adminHandler) reassign(ctx context.Context, _ *caller, request admin.ReassignRequest) (struct{}, error) {
	reassignments := make([]decide.Reassignment, len(request.Reassignments))
	for i, reassignment := range request.Reassignments {
		if len(reassignment.From) == 0 {
			return struct{}{}, kafkaerr.New(kerr.InvalidRequest, "a planned reassignment must say which replicas it starts from")
		}
		reassignments[i] = decide.Reassignment{Partition: decide.TopicPartition{Topic: reassignment.Topic, Partition: reassignment.Partition}, From: reassignment.From, Target: reassignment.To}
	}
	return struct{}{}, h.controller.ExecutePlan(ctx, reassignments, request.Throttle)
}

func (h *adminHandler) decommission(ctx context.Context, _ *caller, d admin.DecommissionRequest) (struct{}, error) {
	return struct{}{}, h.controller.Decommission(ctx, d.Broker, d.Throttle, d.Cancel)
}

func (h *adminHandler) removeBroker(ctx context.Context, _ *caller, r admin.RemoveBrokerRequest) (struct{}, error) {
	return struct{}{}, h.controller.RemoveBroker(ctx, r.Broker, r.Throttle, r.AcceptLoss)
}

// backup returns a copy of the metadata. It fails without a controller, so that stale metadata never replaces
// a good backup.
func (h *adminHandler) backup(ctx context.Context, _ *caller, _ struct{}) (backup admin.Backup, err error) {
	if err := h.controller.CatchUp(ctx); err != nil {
		return backup, err
	}
	view := h.view()
	backup.Data, err = raftfsm.Backup{Image: view.Image, Term: view.Term, Time: time.Now()}.MarshalBinary()
	return backup, err
}

// minWatchInterval keeps a watch on a busy cluster from rebuilding its tree for every change.
const minWatchInterval = 20 * time.Millisecond

// meta returns a part of the metadata as a tree. If the query names a state that the client already knows,
// meta waits until the tree differs from it, or until the request times out.
func (h *adminHandler) meta(ctx context.Context, _ *caller, query admin.MetaQuery) (admin.MetaView, error) {
	for {
		changed := h.changed()
		view := h.view().Meta(query.Path, query.Depth)
		if known := query.Known; known == nil || view.Version >= known.Version && view.Digest != known.Digest {
			return view, nil
		}
		parker := notify.ParkerOf(ctx)
		parker.Park()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		parker.Unpark()
		if !notify.Sleep(ctx, minWatchInterval, nil) {
			return admin.MetaView{Version: query.Known.Version, Digest: query.Known.Digest}, nil
		}
	}
}
