package group

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// StreamsGroupHeartbeat serves a thread of a Kafka Streams application (KIP-1071), which joins, gets its
// tasks and leaves through this one request.
//
// If the group lacks internal topics, it passes them to create, which must not modify them. An error from
// create becomes part of the member's status, and a later heartbeat tries again.
func (c *Coordinator) StreamsGroupHeartbeat(ctx context.Context, client Client, req *kmsg.StreamsGroupHeartbeatRequest,
	create func([]kmsg.TopicInfo) error,
) *kmsg.StreamsGroupHeartbeatResponse {
	var result machine.StreamsResult
	heartbeat, err := machine.NewStreamsHeartbeat(req)
	if err == nil {
		result, err = doWithResult(ctx, c, req.Group, func(step *machine.Step) (machine.StreamsResult, error) {
			return step.StreamsGroupHeartbeat(client, heartbeat)
		})
	}
	resp := result.Response
	if err != nil {
		resp = RefusedStreamsHeartbeat(err)
	}
	for i, status := range resp.Status {
		if status.StatusCode == topology.MissingInternalTopics && len(result.MissingTopics) > 0 {
			resp.Status[i].StatusDetail += c.noteCreation(ctx, req.Group, create(result.MissingTopics))
		}
	}
	resp.Version = req.Version
	return resp
}

// noteCreation takes the result of creating a group's internal topics, and returns what to add to the
// status. A failure makes the group pause, so that its members do not each ask the controller with every
// heartbeat. A lack of rights does not, because another member may have them.
func (c *Coordinator) noteCreation(ctx context.Context, id string, err error) string {
	if err == nil {
		return ""
	}
	failure := "; they cannot be created: " + *kafkaerr.Message(err)
	if !errors.Is(err, kerr.TopicAuthorizationFailed) {
		// If the group is gone or has moved, there is nothing to pause.
		_ = c.do(ctx, id, func(step *machine.Step) error { return step.StreamsTopicsRefused(id, failure) })
	}
	return failure
}

// RefusedStreamsHeartbeat returns the response to a heartbeat that fails with err.
func RefusedStreamsHeartbeat(err error) *kmsg.StreamsGroupHeartbeatResponse {
	resp := machine.NewStreamsResponse()
	resp.ErrorCode, resp.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
	return resp
}

// StreamsGroupDescribe describes Streams groups.
func (c *Coordinator) StreamsGroupDescribe(ctx context.Context, req *kmsg.StreamsGroupDescribeRequest) *kmsg.StreamsGroupDescribeResponse {
	// The broker never asks members for the full description of their topology (KIP-1331).
	const descriptionNotStored = 1
	groups := describeEach(ctx, c, req.Groups, (*machine.Step).StreamsGroupDescribe, RefusedStreamsGroup)
	for i, group := range groups {
		if req.IncludeTopologyDescription && group.ErrorCode == 0 {
			groups[i].TopologyDescriptionStatus = descriptionNotStored
		}
	}
	return &kmsg.StreamsGroupDescribeResponse{Version: req.Version, Groups: groups}
}

// RefusedStreamsGroup returns the entry for a Streams group that is not described because of err.
func RefusedStreamsGroup(id string, err error) kmsg.StreamsGroupDescribeResponseGroup {
	group := kmsg.NewStreamsGroupDescribeResponseGroup()
	group.Group, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return group
}
