package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// StreamsGroupHeartbeat serves a thread of a Kafka Streams application (KIP-1071), which joins, gets its
// tasks and leaves through this one request.
//
// If the group lacks internal topics, it passes them to create, which must not modify them. An error from
// create becomes part of the member's status, and the next heartbeat tries again.
func (c *Coordinator) StreamsGroupHeartbeat(ctx context.Context, client Client, req *kmsg.StreamsGroupHeartbeatRequest,
	create func([]kmsg.TopicInfo) error,
) *kmsg.StreamsGroupHeartbeatResponse {
	var result machine.StreamsResult
	err := machine.CheckStreamsHeartbeat(req)
	if err == nil {
		result, err = doWithResult(ctx, c, req.Group, func(step *machine.Step) (machine.StreamsResult, error) {
			return step.StreamsGroupHeartbeat(client, req)
		})
	}
	resp := result.Response
	if err != nil {
		resp = RefusedStreamsHeartbeat(err)
	}
	for i, status := range resp.Status {
		if status.StatusCode != topology.MissingInternalTopics {
			continue
		}
		if err := create(result.MissingTopics); err != nil {
			resp.Status[i].StatusDetail += "; they cannot be created: " + *kafkaerr.Message(err)
		}
	}
	resp.Version = req.Version
	return resp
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
