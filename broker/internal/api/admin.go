package api

import (
	"context"
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kerr"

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
	"github.com/ikada-io/ikada/metadata"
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
