package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// streamsCreationMillis is how long a heartbeat waits for its group's internal topics to be created. It is
// short, so that a missing controller does not cost the member its session.
const streamsCreationMillis = 2000

func (h *groupHandler) streamsGroupHeartbeat(ctx context.Context, c *caller, request *kmsg.StreamsGroupHeartbeatRequest) *kmsg.StreamsGroupHeartbeatResponse {
	var topics []string
	if request.Topology != nil {
		topics = slices.Collect(topology.Topics(*request.Topology))
	}
	if err := cmp.Or(c.authorizeMember(request.Group, topics), checkTopologyTopics(topics)); err != nil {
		return group.RefusedStreamsHeartbeat(err)
	}
	response := h.groups.StreamsGroupHeartbeat(ctx, c.groupClient(), request, func(missing []kmsg.TopicInfo) error {
		return h.createStreamsTopics(ctx, c, missing)
	})
	c.warnIfMemberOverLimit(response.ErrorCode, response.ErrorMessage)
	c.warnIfGroupTypeIsOff(response.ErrorCode, response.ErrorMessage)
	return response
}

// checkTopologyTopics rejects the topics that no application may use.
func checkTopologyTopics(names []string) error {
	for _, name := range names {
		if internaltopic.Is(name) {
			return kafkaerr.New(kerr.StreamsInvalidTopology, "a topology cannot use the broker's topic %s", name)
		}
		if err := decide.CheckTopicName(name); err != nil {
			return kafkaerr.New(kerr.StreamsInvalidTopology, "%v", err)
		}
	}
	return nil
}

// createStreamsTopics creates a Streams group's internal topics, if the caller may create them all.
func (h *groupHandler) createStreamsTopics(ctx context.Context, c *caller, missing []kmsg.TopicInfo) error {
	var topics []decide.NewTopic
	for _, wanted := range missing {
		if err := c.authorizeCreation(wanted.Topic); err != nil {
			return fmt.Errorf("%s: %w", wanted.Topic, err)
		}
		topic := decide.NewTopic{
			Name: wanted.Topic, Partitions: wanted.NumPartitions, ReplicationFactor: cmp.Or(wanted.ReplicationFactor, -1), Configs: map[string]string{},
		}
		for _, config := range wanted.Configs {
			topic.Configs[config.Key] = config.Value
		}
		topics = append(topics, topic)
	}
	ctx, cancel := withTimeout(ctx, streamsCreationMillis)
	defer cancel()
	results, err := c.automaticMutator(h.controller).CreateTopics(ctx, topics, false)
	for i, result := range results {
		// Another member's heartbeat may have created the topic meanwhile.
		if result.Refusal != nil && !errors.Is(result.Refusal, kerr.TopicAlreadyExists) {
			return fmt.Errorf("%s: %w", topics[i].Name, c.warnIfOverLimit(result.Refusal))
		}
	}
	return err
}

func (h *groupHandler) streamsGroupDescribe(ctx context.Context, c *caller, request *kmsg.StreamsGroupDescribeRequest) *kmsg.StreamsGroupDescribeResponse {
	type entry = kmsg.StreamsGroupDescribeResponseGroup
	description := groupDescription[entry]{
		fields: func(g *entry) (string, int16, *int32) { return g.Group, g.ErrorCode, &g.AuthorizedOperations },
		hidden: func(g entry) bool {
			return g.Topology != nil && slices.ContainsFunc(g.Topology.Subtopologies, c.namesHiddenTopic)
		},
		refused: group.RefusedStreamsGroup,
	}
	groups := description.describeAllowed(c, request.Groups, request.IncludeAuthorizedOperations, func(ids []string) []entry {
		request.Groups = ids
		return h.groups.StreamsGroupDescribe(ctx, request).Groups
	})
	return &kmsg.StreamsGroupDescribeResponse{Groups: groups}
}

// namesHiddenTopic reports whether a subtopology names a topic that the caller may not describe.
func (c *caller) namesHiddenTopic(s kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology) bool {
	return slices.ContainsFunc(slices.Concat(s.SourceTopics, s.RepartitionSinkTopics), c.hidesTopic) ||
		slices.ContainsFunc(slices.Concat(s.RepartitionSourceTopics, s.StateChangelogTopics), func(t kmsg.TopicInfo) bool { return c.hidesTopic(t.Topic) })
}
