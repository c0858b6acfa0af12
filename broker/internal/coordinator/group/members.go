package group

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// JoinGroup adds a classic member to a group. It returns when the rebalance's join phase is complete.
func (c *Coordinator) JoinGroup(ctx context.Context, client Client, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	reply := c.doDelayed(ctx, req.Group, func(step *machine.Step, ticket machine.Ticket) error {
		return step.JoinGroup(client, req, ticket)
	})
	resp, _ := reply.Response.(*kmsg.JoinGroupResponse)
	if reply.Err != nil {
		resp = kmsg.NewPtrJoinGroupResponse()
		resp.ErrorCode, resp.MemberID = kafkaerr.Code(reply.Err), req.MemberID
	}
	if errors.Is(reply.Err, kerr.InvalidRequest) || errors.Is(reply.Err, kerr.PolicyViolation) || errors.Is(reply.Err, kerr.GroupMaxSizeReached) {
		// A JoinGroup response has no error message, so the reason goes to the broker's log.
		c.limitWarnings.Do(func() {
			c.logger.Warn("refused a group member that is past a limit",
				zap.String("group", fmt.Sprintf("%.500s", req.Group)), zap.String("client", client.Host), zap.Error(reply.Err))
		})
	}
	resp.Version = req.Version
	return resp
}

// SyncGroup returns a classic member's assignment, once the group leader has sent it and it is
// committed.
func (c *Coordinator) SyncGroup(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	reply := c.doDelayed(ctx, req.Group, func(step *machine.Step, ticket machine.Ticket) error { return step.SyncGroup(req, ticket) })
	resp, _ := reply.Response.(*kmsg.SyncGroupResponse)
	if reply.Err != nil {
		resp = &kmsg.SyncGroupResponse{ErrorCode: kafkaerr.Code(reply.Err)}
	}
	resp.Version = req.Version
	return resp
}

// Heartbeat renews a classic member's session. As in Kafka, it succeeds while the shard loads,
// because no session can expire before loading is done.
func (c *Coordinator) Heartbeat(ctx context.Context, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	err := c.do(ctx, req.Group, func(step *machine.Step) error { return step.Heartbeat(req) })
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = nil
	}
	return &kmsg.HeartbeatResponse{Version: req.Version, ErrorCode: kafkaerr.Code(err)}
}

// LeaveGroup removes one member or, from version 3, several.
func (c *Coordinator) LeaveGroup(ctx context.Context, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	leavers := req.Members
	if req.Version < 3 {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	results, err := doWithResult(ctx, c, req.Group, func(step *machine.Step) ([]kmsg.LeaveGroupResponseMember, error) {
		return step.LeaveGroup(req.Group, leavers)
	})
	resp := &kmsg.LeaveGroupResponse{Version: req.Version, ErrorCode: kafkaerr.Code(err), Members: results}
	if req.Version < 3 && err == nil {
		resp.ErrorCode = results[0].ErrorCode
	}
	return resp
}

// ConsumerGroupHeartbeat serves a member of the consumer protocol (KIP-848), which joins, gets its
// assignment and leaves through this one request.
func (c *Coordinator) ConsumerGroupHeartbeat(ctx context.Context, client Client, req *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	resp, err := doWithResult(ctx, c, req.Group, func(step *machine.Step) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
		return step.ConsumerGroupHeartbeat(client, req)
	})
	if err != nil {
		resp = &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	resp.Version = req.Version
	return resp
}
