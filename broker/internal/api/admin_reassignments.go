package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/status"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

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
