package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
)

// groupHandler checks the ACLs for the group coordinator's requests, and passes on the parts that are
// allowed.
type groupHandler struct {
	groups *group.Coordinator
	// controller creates the internal topics of Streams groups.
	controller *client.Client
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
	described := group.Client{ID: c.clientID, Host: "/" + c.Host.String()}
	if c.access.authorizer != nil {
		described.Principal = c.Principal
		if len(c.Groups) > 0 && c.access.image().Cluster().Level >= version.LevelGroupPrincipals {
			described.Groups = c.Groups
		}
	}
	return described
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
	if err := c.authorizeMember(request.Group, request.SubscribedTopicNames); err != nil {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := h.groups.ConsumerGroupHeartbeat(ctx, c.groupClient(), request)
	c.warnIfMemberOverLimit(response.ErrorCode, response.ErrorMessage)
	return response
}

// authorizeMember checks that the caller may be in a group that assigns it the given topics.
func (c *caller) authorizeMember(id string, topics []string) error {
	err := c.authorize(opRead, auth.Group(id))
	for i := 0; i < len(topics) && err == nil; i++ {
		err = c.authorize(opDescribe, auth.Topic(topics[i]))
	}
	return err
}

// warnIfGroupTypeIsOff logs a heartbeat's refusal for the cluster's level. A client may show a text of its own for
// that error code, which would not say how to turn the group type on.
func (c *caller) warnIfGroupTypeIsOff(code int16, message *string) {
	if code == kerr.UnsupportedVersion.Code && message != nil {
		c.warn("refusing a member of a group", zap.String("error", *message))
	}
}

// warnIfMemberOverLimit is warnIfOverLimit for the error fields of a heartbeat's response.
func (c *caller) warnIfMemberOverLimit(code int16, message *string) {
	if message != nil {
		_ = c.warnIfOverLimit(&kafkaerr.Error{Code: code, Message: *message})
	}
}
