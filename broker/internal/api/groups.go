package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// groupHandler checks the ACLs for the group coordinator's requests, and passes on the parts that are
// allowed. It serves both the classic protocol and the consumer protocol (KIP-848).
type groupHandler struct {
	groups *group.Coordinator
}

func (h *groupHandler) joinGroup(ctx context.Context, c *caller, request *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	if err := c.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: kafkaerr.Code(err), Generation: -1}
	}
	return h.groups.JoinGroup(ctx, c.groupClient(), request)
}

// groupClient describes the caller to the group coordinator. The host has a leading slash, as Kafka's tools
// show it. The principal is given only if ACLs are on, for matching regular expressions against topics.
func (c *caller) groupClient() group.Client {
	client := group.Client{ID: c.clientID, Host: "/" + c.Host.String()}
	if c.access.authorizer != nil {
		client.Principal = c.Principal
	}
	return client
}

func (h *groupHandler) syncGroup(ctx context.Context, c *caller, request *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	if err := c.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: kafkaerr.Code(err)}
	}
	if request.Version >= 5 && (request.ProtocolType == nil || request.Protocol == nil) {
		return &kmsg.SyncGroupResponse{ErrorCode: kerr.InconsistentGroupProtocol.Code}
	}
	return h.groups.SyncGroup(ctx, request)
}

func (h *groupHandler) heartbeat(ctx context.Context, c *caller, request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	if err := c.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: kafkaerr.Code(err)}
	}
	return h.groups.Heartbeat(ctx, request)
}

func (h *groupHandler) leaveGroup(ctx context.Context, c *caller, request *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if err := c.authorize(opRead, auth.Group(request.Group)); err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: kafkaerr.Code(err)}
	}
	return h.groups.LeaveGroup(ctx, request)
}

func (h *groupHandler) consumerGroupHeartbeat(ctx context.Context, c *caller, request *kmsg.ConsumerGroupHeartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	err := c.authorize(opRead, auth.Group(request.Group))
	for i := 0; i < len(request.SubscribedTopicNames) && err == nil; i++ {
		err = c.authorize(opDescribe, auth.Topic(request.SubscribedTopicNames[i]))
	}
	if err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := h.groups.ConsumerGroupHeartbeat(ctx, c.groupClient(), request)
	if response.ErrorMessage != nil {
		_ = c.warnIfOverLimit(&kafkaerr.Error{Code: response.ErrorCode, Message: *response.ErrorMessage})
	}
	return response
}
