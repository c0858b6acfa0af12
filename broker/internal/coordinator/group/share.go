package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// ShareGroupHeartbeat serves a member of a share group (KIP-932), which joins, gets its assignment and
// leaves through this one request.
func (c *Coordinator) ShareGroupHeartbeat(ctx context.Context, client Client, req *kmsg.ShareGroupHeartbeatRequest) *kmsg.ShareGroupHeartbeatResponse {
	resp, err := doWithResult(ctx, c, req.GroupID, func(step *machine.Step) (*kmsg.ShareGroupHeartbeatResponse, error) {
		return step.ShareGroupHeartbeat(client, req)
	})
	if err != nil {
		resp = &kmsg.ShareGroupHeartbeatResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	resp.Version = req.Version
	return resp
}

// ShareGroupDescribe describes share groups.
func (c *Coordinator) ShareGroupDescribe(ctx context.Context, req *kmsg.ShareGroupDescribeRequest) *kmsg.ShareGroupDescribeResponse {
	groups := describeEach(ctx, c, req.GroupIDs, (*machine.Step).ShareGroupDescribe, RefusedShareGroup)
	return &kmsg.ShareGroupDescribeResponse{Version: req.Version, Groups: groups}
}

// RefusedShareGroup returns the entry for a share group that is not described because of err.
func RefusedShareGroup(id string, err error) kmsg.ShareGroupDescribeResponseGroup {
	group := kmsg.NewShareGroupDescribeResponseGroup()
	group.GroupID, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return group
}
