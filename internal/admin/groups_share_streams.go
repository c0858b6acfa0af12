package admin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// missingAmong returns the groups that no request so far has found.
func missingAmong(names []string, groups map[string]Group) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !errors.Is(groups[name].Err, kerr.GroupIDNotFound) })
}

// describeShareAndStreams asks the coordinators that have just reported groups as missing, as far as each
// has the APIs for other types.
func (c *Client) describeShareAndStreams(ctx context.Context, missing []string, groups map[string]Group) {
	byCoordinator := map[int32][]string{}
	for _, name := range missing {
		byCoordinator[groups[name].Coordinator] = append(byCoordinator[groups[name].Coordinator], name)
	}
	for id, names := range byCoordinator {
		coordinator := coordinator{id, c.kafka.Broker(int(id))}
		err := coordinator.describe(ctx, names, groups)
		for _, name := range missingAmong(names, groups) {
			if err != nil {
				groups[name] = Group{Err: err}
			}
		}
	}
}

// coordinator sends requests to one broker. The Kafka client cannot route StreamsGroupDescribe by itself.
type coordinator struct {
	id     int32
	broker *kgo.Broker
}

func (c coordinator) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return c.broker.RetriableRequest(ctx, request)
}

func (c coordinator) describe(ctx context.Context, names []string, groups map[string]Group) error {
	response, err := versionsRequest().RequestWith(ctx, c)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return err
	}
	served := kversion.FromApiVersionsResponse(response)
	if served.HasKey(kmsg.ShareGroupDescribe.Int16()) {
		if err := c.describeShare(ctx, names, groups); err != nil {
			return err
		}
	}
	if names = missingAmong(names, groups); len(names) > 0 && served.HasKey(kmsg.StreamsGroupDescribe.Int16()) {
		return c.describeStreams(ctx, names, groups)
	}
	return nil
}

// errorOfType is a group's error. A cluster in which the group's type is not enabled has no such group.
func errorOfType(code int16) error {
	if code == kerr.UnsupportedVersion.Code {
		return kerr.GroupIDNotFound
	}
	return kerr.ErrorForCode(code)
}

func (c coordinator) describeShare(ctx context.Context, names []string, groups map[string]Group) error {
	response, err := (&kmsg.ShareGroupDescribeRequest{GroupIDs: names}).RequestWith(ctx, c)
	if err != nil {
		return err
	}
	for _, g := range response.Groups {
		group := Group{ShareGroup, ShareGroup, g.GroupState, g.Assignor, c.id, nil, nil, nil, errorOfType(g.ErrorCode)}
		for _, m := range g.Members {
			member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: strings.TrimPrefix(m.ClientHost, "/"), Subscription: m.SubscribedTopicNames}
			for _, topic := range m.Assignment.TopicPartitions {
				member.Owns.Add(topic.Topic, topic.Partitions...)
			}
			group.Members = append(group.Members, member)
		}
		groups[g.GroupID] = group
	}
	return nil
}

// describeStreams gives each member the partitions that its active tasks read. A subtopology may read topics
// that have fewer partitions than it has tasks.
func (c coordinator) describeStreams(ctx context.Context, names []string, groups map[string]Group) error {
	response, err := (&kmsg.StreamsGroupDescribeRequest{Groups: names}).RequestWith(ctx, c)
	if err != nil {
		return err
	}
	counts, err := c.inputPartitionCounts(ctx, response.Groups)
	if err != nil {
		return err
	}
	for _, g := range response.Groups {
		inputsOf, allInputs := inputTopics(g.Topology)
		group := Group{Type: StreamsGroup, ProtocolType: StreamsGroup, State: g.State, Coordinator: c.id, Inputs: allInputs, Err: errorOfType(g.ErrorCode)}
		group.MissingSources = missingSources(g.Topology, counts)
		if g.AssignorName != nil {
			group.Assignor = *g.AssignorName
		}
		for _, m := range g.Members {
			member := Member{m.MemberID, m.ClientID, strings.TrimPrefix(m.ClientHost, "/"), m.InstanceID, allInputs, nil}
			for _, tasks := range m.Assignment.ActiveTasks {
				for _, topic := range inputsOf[tasks.SubtopologyID] {
					for _, partition := range tasks.Partitions {
						if int(partition) < counts[topic] {
							member.Owns.Add(topic, partition)
						}
					}
				}
			}
			group.Members = append(group.Members, member)
		}
		groups[g.Group] = group
	}
	return nil
}

// inputPartitionCounts returns the partition count of each topic that the groups read, in one request.
func (c coordinator) inputPartitionCounts(ctx context.Context, groups []kmsg.StreamsGroupDescribeResponseGroup) (map[string]int, error) {
	counts, request := map[string]int{}, kmsg.NewPtrMetadataRequest()
	for _, g := range groups {
		_, inputs := inputTopics(g.Topology)
		for _, topic := range inputs {
			if _, asked := counts[topic]; !asked {
				counts[topic], request.Topics = 0, append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
			}
		}
	}
	if len(request.Topics) == 0 {
		return counts, nil
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		if topic.Topic != nil {
			counts[*topic.Topic] = len(topic.Partitions)
		}
	}
	return counts, nil
}

// missingSources returns the source topics of a topology that have no partitions, in order.
func missingSources(topology *kmsg.StreamsGroupDescribeResponseGroupTopology, counts map[string]int) (missing []string) {
	if topology == nil {
		return nil
	}
	for _, subtopology := range topology.Subtopologies {
		for _, topic := range subtopology.SourceTopics {
			if counts[topic] == 0 {
				missing = append(missing, topic)
			}
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// inputTopics returns the source and repartition topics of a topology, by subtopology and all together.
func inputTopics(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) (bySubtopology map[string][]string, all []string) {
	if topology == nil {
		return nil, nil
	}
	bySubtopology = map[string][]string{}
	for _, subtopology := range topology.Subtopologies {
		inputs := slices.Clone(subtopology.SourceTopics)
		for _, repartition := range subtopology.RepartitionSourceTopics {
			inputs = append(inputs, repartition.Topic)
		}
		bySubtopology[subtopology.SubtopologyID], all = inputs, append(all, inputs...)
	}
	return bySubtopology, all
}
