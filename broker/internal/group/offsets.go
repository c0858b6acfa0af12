package group

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/group/machine"
	"github.com/ikada-io/ikada/internal/refusal"
)

// OffsetCommit returns when the offsets are committed to the log.
func (c *Coordinator) OffsetCommit(ctx context.Context, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	commit := machine.NewCommit(req, c.image())
	return commit.Response(c.do(ctx, req.Group, func(step *machine.Step) error { return step.OffsetCommit(commit) }))
}

// OffsetDelete deletes offsets that no member uses.
func (c *Coordinator) OffsetDelete(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	topics, err := ask(ctx, c, req.Group, func(step *machine.Step) ([]kmsg.OffsetDeleteResponseTopic, error) {
		return step.OffsetDelete(req)
	})
	return &kmsg.OffsetDeleteResponse{Version: req.Version, ErrorCode: refusal.Code(err), Topics: topics}
}

// OffsetFetch reads the offsets of one group or, from version 8, several.
func (c *Coordinator) OffsetFetch(ctx context.Context, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	if req.Version < 8 {
		return c.fetchSingleGroup(ctx, req)
	}
	ctx, cancel := c.withBatchDeadline(ctx)
	defer cancel()
	resp := &kmsg.OffsetFetchResponse{Version: req.Version}
	// A group's whole list of offsets is sent once, however often it is asked for.
	sentWhole := map[string]bool{}
	for _, group := range req.Groups {
		if !sentWhole[group.Group] {
			sentWhole[group.Group] = group.Topics == nil
			resp.Groups = append(resp.Groups, c.fetchGroup(ctx, group, req))
		}
	}
	return resp
}

func (c *Coordinator) fetchGroup(ctx context.Context, req kmsg.OffsetFetchRequestGroup, whole *kmsg.OffsetFetchRequest) kmsg.OffsetFetchResponseGroup {
	topics, err := ask(ctx, c, req.Group, func(step *machine.Step) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
		return step.OffsetFetch(req, whole.Version, whole.RequireStable)
	})
	return kmsg.OffsetFetchResponseGroup{Group: req.Group, Topics: topics, ErrorCode: refusal.Code(err)}
}

// fetchSingleGroup translates to and from the batched form. Versions 0 and 1 cannot ask for all
// topics, and have no error code but those of the partitions.
func (c *Coordinator) fetchSingleGroup(ctx context.Context, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = req.Group
	if req.Topics != nil || req.Version < 2 {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	group := c.fetchGroup(ctx, asked, req)
	resp := &kmsg.OffsetFetchResponse{Version: req.Version, ErrorCode: group.ErrorCode}
	if group.ErrorCode != 0 && req.Version < 2 {
		resp.Topics = failPartitions(req.Topics, group.ErrorCode)
	}
	for _, topic := range group.Topics {
		single := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			single.Partitions = append(single.Partitions, kmsg.OffsetFetchResponseTopicPartition(partition))
		}
		resp.Topics = append(resp.Topics, single)
	}
	return resp
}

func failPartitions(asked []kmsg.OffsetFetchRequestTopic, code int16) (topics []kmsg.OffsetFetchResponseTopic) {
	for _, topic := range asked {
		failed := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			failed.Partitions = append(failed.Partitions,
				kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, Metadata: new(""), ErrorCode: code})
		}
		topics = append(topics, failed)
	}
	return topics
}
