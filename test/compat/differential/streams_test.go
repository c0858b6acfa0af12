//go:build compat

package differential_test

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	streamsRequest = kmsg.StreamsGroupHeartbeatRequest
	streamsAnswer  = kmsg.StreamsGroupHeartbeatResponse
	subtopology    = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	copartitioned  = kmsg.StreamsGroupHeartbeatRequestTopologySubtopologyCopartitionGroup
)

// streamsMember is a thread of a Streams application, in a process of its own, as the answers so far left it.
type streamsMember struct {
	group, id       string
	instance        *string
	epoch           int32
	active, standby []kmsg.TaskIDs
	endpointEpoch   int32
}

// join returns the heartbeat that joins. Without subtopologies, the application only reads sharedTopic.
func (m streamsMember) join(subtopologies ...subtopology) *streamsRequest {
	if subtopologies == nil {
		subtopologies = []subtopology{{SubtopologyID: "0", SourceTopics: []string{sharedTopic}}}
	}
	return &streamsRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, RebalanceTimeoutMillis: 300_000, EndpointInformationEpoch: -1,
		ProcessID: new("process of " + *cmp.Or(m.instance, &m.id)), Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: subtopologies},
		ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
	}
}

// beat returns a heartbeat that changes nothing.
func (m streamsMember) beat(epoch int32) *streamsRequest {
	return &streamsRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: epoch, RebalanceTimeoutMillis: -1, EndpointInformationEpoch: m.endpointEpoch,
	}
}

// confirm reports that the member owns what it was last given.
func (m streamsMember) confirm() *streamsRequest {
	return with(m.beat(m.epoch), func(r *streamsRequest) {
		r.ActiveTasks, r.StandbyTasks, r.WarmupTasks = m.active, m.standby, []kmsg.TaskIDs{}
	})
}

func (m *streamsMember) adopt(response kmsg.Response) {
	answer := response.(*streamsAnswer)
	if m.epoch, m.endpointEpoch = answer.MemberEpoch, answer.EndpointInformationEpoch; answer.ActiveTasks != nil {
		m.active, m.standby = answer.ActiveTasks, answer.StandbyTasks
	}
}

func (m streamsMember) describe() *kmsg.StreamsGroupDescribeRequest {
	return &kmsg.StreamsGroupDescribeRequest{Groups: []string{m.group}}
}

// streaming returns the only member of a new group, which has its tasks.
func (s *caseRun) streaming(group string) streamsMember {
	m := streamsMember{group: s.named(group), id: "member-a"}
	m.adopt(s.must(m.join()))
	s.alias("epoch", m.epoch)
	return m
}

// awaitTasks sends heartbeats until the internal topics exist and the member has tasks.
func (s *caseRun) awaitTasks(m *streamsMember) kmsg.Response {
	request := m.confirm()
	return s.until(request, func(response kmsg.Response) bool {
		m.adopt(response)
		*request = *m.confirm()
		return len(m.active) > 0
	})
}

func streamsHeartbeat(s *caseRun) {
	s = s.onCoordinator()
	first := streamsMember{group: s.named("group"), id: "member-a"}
	first.adopt(s.check("new member", first.join()))
	s.check("tasks confirmed", first.confirm())
	second := streamsMember{group: first.group, id: "member-b"}
	second.adopt(s.check("second member", second.join()))
	first.adopt(s.check("asked to give up a task", first.beat(first.epoch)))
	second.adopt(s.check("waits for the task", second.beat(second.epoch)))
	s.check("group in mid-move", first.describe())
	lost := first.confirm()
	first.adopt(s.check("gives up the task", lost))
	s.check("previous epoch", lost)
	second.adopt(s.check("gets the task", second.beat(second.epoch)))
	s.check("future epoch", first.beat(first.epoch+5))
	s.check("asks for a shutdown", with(first.beat(first.epoch), func(r *streamsRequest) { r.ShutdownApplication = true }))
	s.check("leaves", first.beat(leaving))
	s.check("member that has left", first.beat(first.epoch))
	s.check("gets the rest", second.confirm())
	s.must(second.beat(leaving))
	s.check("joins after a shutdown", first.join())
}

func streamsInternalTopics(s *caseRun) {
	s = s.onCoordinator()
	m, repartition, changelog := streamsMember{group: s.named("group"), id: "member-a"}, s.named("repartition"), s.named("changelog")
	m.adopt(s.check("internal topics are missing", m.join(
		subtopology{SubtopologyID: "0", SourceTopics: []string{sharedTopic}, RepartitionSinkTopics: []string{repartition}},
		subtopology{
			SubtopologyID: "1", SourceTopics: []string{remoteTopic}, RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: repartition, ReplicationFactor: 1}},
			CopartitionGroups: []copartitioned{{SourceTopics: []int16{0}, RepartitionSourceTopics: []int16{0}}},
			StateChangelogTopics: []kmsg.TopicInfo{
				{Topic: changelog, ReplicationFactor: 2, Configs: []kmsg.TopicInfoConfig{{Key: "cleanup.policy", Value: "compact"}}},
			},
		})))
	s.note("internal topics exist", s.awaitTasks(&m))
	s.check("partitions of internal topics", m.describe())
	s.check("settings of an internal topic", &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: changelog, ConfigNames: []string{"cleanup.policy"}},
	}})
}

func streamsNotReady(s *caseRun) {
	s = s.onCoordinator()
	both := []string{sharedTopic, remoteTopic}
	for label, only := range inOrder(map[string]subtopology{
		"missing-source":  {SourceTopics: []string{absentTopic}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: s.named("unmade")}}},
		"wrong-changelog": {SourceTopics: []string{sharedTopic}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: remoteTopic}}},
		"uneven-join":     {SourceTopics: both, CopartitionGroups: []copartitioned{{SourceTopics: []int16{0, 1}}}},
		"uneven-merge":    {SourceTopics: both},
		"unmakeable":      {SourceTopics: []string{sharedTopic}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: s.named("unmade"), ReplicationFactor: 9}}},
	}) {
		m := streamsMember{group: s.named(label), id: "member-a"}
		s.check(label, m.join(only))
		s.check(label, m.describe())
	}
}

func streamsStandbys(s *caseRun) {
	s = s.onCoordinator()
	first, second := streamsMember{group: s.named("group"), id: "member-a"}, streamsMember{group: s.named("group"), id: "member-b"}
	s.configureGroup(first.group, "streams.num.standby.replicas", "1")
	stateful := subtopology{SubtopologyID: "0", SourceTopics: []string{remoteTopic}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: remoteTopic}}}
	join := func(m streamsMember) *streamsRequest {
		return with(m.join(stateful), func(r *streamsRequest) {
			r.UserEndpoint, r.RackID = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: m.id, Port: 80}, new("rack")
			r.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: m.id}}
		})
	}
	check := func(label string, m *streamsMember, request *streamsRequest) {
		answer := s.do(request).(*streamsAnswer)
		slices.SortFunc(answer.PartitionsByUserEndpoint, func(a, b kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint) int {
			return cmp.Compare(a.UserEndpoint.Host, b.UserEndpoint.Host)
		})
		m.adopt(answer)
		s.note(label, answer)
	}
	check("one process has no standby", &first, join(first))
	check("second process gets the standby", &second, join(second))
	check("learns of the second endpoint", &first, first.confirm())
	check("reports offsets", &second, with(second.confirm(), func(r *streamsRequest) {
		r.TaskOffsets, r.TaskEndOffsets = []kmsg.TaskOffset{{SubtopologyID: "0", Offset: 5}}, []kmsg.TaskOffset{{SubtopologyID: "0", Offset: 9}}
	}))
	s.check("members with standbys", first.describe())
	s.must(first.beat(leaving))
	check("standby becomes active", &second, second.confirm())
}

// configureGroup changes a group's setting, and waits until the broker has it.
func (s *caseRun) configureGroup(group, key, value string) {
	s.must(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: key, Value: &value}},
	}}})
	describe := &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, ConfigNames: []string{key}},
	}}
	s.until(describe, func(r kmsg.Response) bool {
		return *r.(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0].Value == value
	})
}

func streamsStatic(s *caseRun) {
	s = s.onCoordinator()
	old := streamsMember{group: s.named("group"), id: "member-a", instance: new("instance")}
	old.adopt(s.check("new static member", old.join()))
	restarted := streamsMember{group: old.group, id: "member-b", instance: old.instance}
	s.check("instance in use", restarted.join())
	s.check("instance under another ID", restarted.beat(old.epoch))
	s.check("leaves for a while", old.beat(leavingForAWhile))
	s.check("member that is away", old.describe())
	s.check("restarted static member", restarted.join())
	s.check("replaced static member", old.beat(old.epoch))
}

func streamsHeartbeatRefused(s *caseRun) {
	s = s.onCoordinator()
	m, fresh := s.streaming("group"), streamsMember{group: s.named("fresh"), id: "member-b"}
	check := func(label string, change func(*streamsRequest)) { s.check(label, with(fresh.join(), change)) }
	check("empty group ID", func(r *streamsRequest) { r.Group = "" })
	check("empty member ID", func(r *streamsRequest) { r.MemberID = "" })
	check("empty instance ID", func(r *streamsRequest) { r.InstanceID = new("") })
	check("join without a timeout", func(r *streamsRequest) { r.RebalanceTimeoutMillis = -1 })
	check("join without a topology", func(r *streamsRequest) { r.Topology = nil })
	check("join with null tasks", func(r *streamsRequest) { r.ActiveTasks, r.StandbyTasks, r.WarmupTasks = nil, nil, nil })
	check("join with tasks", func(r *streamsRequest) { r.ActiveTasks = m.active })
	check("other topology", func(r *streamsRequest) { r.Group, r.Topology.Subtopologies[0].SubtopologyID = m.group, "1" })
	check("later topology", func(r *streamsRequest) { r.Group, r.Topology.Epoch = m.group, 1 })
	for label, only := range inOrder(map[string]subtopology{
		"regular expression":        {SourceTopicRegex: []string{".*"}},
		"topic of the broker":       {SourceTopics: []string{"__consumer_offsets"}},
		"illegal topic":             {SourceTopics: []string{"a b"}},
		"changelog with partitions": {SourceTopics: []string{sharedTopic}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: "log", NumPartitions: 3}}},
		"nothing writes the input":  {RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "unwritten"}}},
	}) {
		s.check(label, fresh.join(only))
	}
	s.check("late topology", with(m.beat(m.epoch), func(r *streamsRequest) { r.Topology = m.join().Topology }))
	s.check("one list of tasks", with(m.beat(m.epoch), func(r *streamsRequest) { r.ActiveTasks = m.active }))
	s.check("unknown task", with(m.confirm(), func(r *streamsRequest) { r.ActiveTasks = []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{3}}} }))
	s.check("unknown group", fresh.beat(1))
	s.check("unknown member", streamsMember{group: m.group, id: stranger}.beat(m.epoch))
	s.check("unknown member leaves", streamsMember{group: m.group, id: stranger}.beat(leaving))
	s.check("dynamic member leaves for a while", m.beat(leavingForAWhile))
	s.offCoordinator().check("wrong broker", fresh.join())
}

func streamsAmongOtherTypes(s *caseRun) {
	s = s.onCoordinator()
	for _, other := range s.groupsOfEachKind() {
		if other != s.named("streams") {
			delete(s.aliases, "epoch") // The groups' epochs have nothing to do with each other.
			s.check("joins "+other[len(s.prefix):], streamsMember{group: other, id: "member-b"}.join())
		}
	}
	s.check("offsets of a converted group", s.offsetFetchRequest(s.named("offsets-only"), sharedTopic, 0))
	m := s.streaming("group")
	s.checkOtherAPIs("with a member", m.group, m.epoch)
	s.must(m.beat(leaving))
	s.check("other topology in an empty group", m.join(subtopology{SubtopologyID: "1", SourceTopics: []string{sharedTopic}}))
	s.checkOtherAPIs("empty", m.group, m.epoch)
}

func streamsGroupDescribe(s *caseRun) {
	s = s.onCoordinator()
	s.checkEachGroup(func(groups ...string) kmsg.Request { return &kmsg.StreamsGroupDescribeRequest{Groups: groups} })
	s.check("empty group ID", &kmsg.StreamsGroupDescribeRequest{Groups: []string{""}})
	s.check("authorized operations and description", &kmsg.StreamsGroupDescribeRequest{
		Groups: []string{s.named("streams")}, IncludeAuthorizedOperations: true, IncludeTopologyDescription: true,
	})
}

// inOrder lists a table of cases by label, so that both systems see them in the same order.
func inOrder[T any](cases map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, label := range slices.Sorted(maps.Keys(cases)) {
			if !yield(label, cases[label]) {
				return
			}
		}
	}
}
