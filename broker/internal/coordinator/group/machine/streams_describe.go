package machine

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
)

// StreamsGroupDescribe describes a Streams group.
func (s *Step) StreamsGroupDescribe(id string) (kmsg.StreamsGroupDescribeResponseGroup, error) {
	described := kmsg.NewStreamsGroupDescribeResponseGroup()
	g, err := findDescribed[*streamsGroup](s, id)
	if err != nil {
		return described, err
	}
	g.refresh(s.Inputs)
	described.Group, described.State, described.AssignorName = id, g.listing().GroupState, new("sticky")
	described.Epoch, described.AssignmentEpoch = g.describedEpochs()
	described.Topology = g.describeTopology()
	for _, m := range g.inStableOrder() {
		described.Members = append(described.Members, describeStreamsMember(m))
	}
	return described, nil
}

// describeTopology sorts the topology's lists. It gives the internal topics' partition counts once the
// topology can run, and until then those that the member asked for.
func (g *streamsGroup) describeTopology() *kmsg.StreamsGroupDescribeResponseGroupTopology {
	internal := func(topics []kmsg.TopicInfo) []kmsg.TopicInfo {
		topics = slices.SortedFunc(slices.Values(topics), func(a, b kmsg.TopicInfo) int { return cmp.Compare(a.Topic, b.Topic) })
		for i, topic := range topics {
			topics[i].NumPartitions = cmp.Or(g.configured.Partitions[topic.Topic], topic.NumPartitions)
		}
		return topics
	}
	type subtopology = kmsg.StreamsGroupDescribeResponseGroupTopologySubtopology
	all := []subtopology{}
	for _, each := range g.topology.Subtopologies {
		all = append(all, subtopology{
			SubtopologyID:           each.SubtopologyID,
			SourceTopics:            sortedNames(each.SourceTopics),
			RepartitionSinkTopics:   sortedNames(each.RepartitionSinkTopics),
			StateChangelogTopics:    internal(each.StateChangelogTopics),
			RepartitionSourceTopics: internal(each.RepartitionSourceTopics),
		})
	}
	slices.SortFunc(all, func(a, b subtopology) int { return cmp.Compare(a.SubtopologyID, b.SubtopologyID) })
	return &kmsg.StreamsGroupDescribeResponseGroupTopology{Epoch: g.topology.Epoch, Subtopologies: all}
}

func describeStreamsMember(m *member) kmsg.StreamsGroupDescribeResponseGroupMember {
	described := kmsg.StreamsGroupDescribeResponseGroupMember{
		MemberID:         m.id,
		MemberEpoch:      m.tasks.current.Epoch,
		InstanceID:       orNil(m.InstanceID),
		RackID:           orNil(m.RackID),
		ClientID:         m.ClientID,
		ClientHost:       m.ClientHost,
		TopologyEpoch:    m.TopologyEpoch,
		ProcessID:        m.ProcessID,
		TaskOffsets:      m.taskOffsets,
		TaskEndOffsets:   m.taskEndOffsets,
		Assignment:       describeTasks(m.tasks.current.Assigned),
		TargetAssignment: describeTasks(m.tasks.target),
	}
	if m.Endpoint != (record.Endpoint{}) {
		described.UserEndpoint = &kmsg.StreamsGroupDescribeResponseGroupMemberUserEndpoint{Host: m.Endpoint.Host, Port: m.Endpoint.Port}
	}
	for _, tag := range m.ClientTags {
		described.ClientTags = append(described.ClientTags, kmsg.StreamsGroupDescribeResponseGroupMemberClientTag{Key: tag.Key, Value: tag.Value})
	}
	return described
}

// describeTasks lists tasks by role. No list is nil, which in a heartbeat's response would mean no change.
func describeTasks(tasks assignment.Tasks) kmsg.StreamsAssignment {
	inRole := func(role assignment.Role) []kmsg.TaskIDs {
		list := []kmsg.TaskIDs{}
		for subtopology, indexes := range assignment.BySubtopology(tasks, role) {
			list = append(list, kmsg.TaskIDs{SubtopologyID: subtopology, Partitions: indexes})
		}
		return list
	}
	return kmsg.StreamsAssignment{ActiveTasks: inRole(assignment.Active), StandbyTasks: inRole(assignment.Standby), WarmupTasks: []kmsg.TaskIDs{}}
}
