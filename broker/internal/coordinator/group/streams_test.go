package group

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
)

type streamsBeat = *kmsg.StreamsGroupHeartbeatResponse

var undelayed = map[string]string{"group.streams.initial.rebalance.delay.ms": "0"}

// thread is a member of a Streams application that has one stateful subtopology, which reads topic "t". It
// is a process of its own, and reports the tasks that it was last given.
type thread struct {
	r *rig
	// next is its next heartbeat.
	next kmsg.StreamsGroupHeartbeatRequest
}

func (r *rig) thread(id string) *thread {
	return &thread{r, kmsg.StreamsGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: id, ProcessID: &id, RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
		ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
		Topology: &topology.Topology{Subtopologies: []topology.Subtopology{
			{SubtopologyID: "0", SourceTopics: []string{"t"}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: "changelog"}}},
		}},
	}}
}

// running returns the only member of a group, which has all four tasks.
func (r *rig) running(id string, changes ...func(*kmsg.StreamsGroupHeartbeatRequest)) *thread {
	r.putTopic("changelog", 4)
	m := r.thread(id)
	for _, change := range changes {
		change(&m.next)
	}
	m.expect("active [0 1 2 3], standby []")
	return m
}

func (m *thread) beat() streamsBeat {
	resp := send[streamsBeat](m.r, &m.next)
	if resp.ErrorCode == 0 {
		m.next.MemberEpoch, m.next.Topology, m.next.EndpointInformationEpoch = resp.MemberEpoch, nil, resp.EndpointInformationEpoch
	}
	if resp.ActiveTasks != nil {
		m.next.ActiveTasks, m.next.StandbyTasks = resp.ActiveTasks, resp.StandbyTasks
	}
	return resp
}

// expect sends a heartbeat, and checks the member's tasks and the codes of its statuses afterwards.
func (m *thread) expect(tasks string, statuses ...int8) streamsBeat {
	m.r.t.Helper()
	resp := m.beat()
	m.r.expect(nil, resp.ErrorCode, resp.ErrorMessage)
	partitions := func(list []kmsg.TaskIDs) (all []int32) {
		for _, each := range list {
			all = append(all, each.Partitions...)
		}
		return all
	}
	require.Equal(m.r.t, tasks, fmt.Sprintf("active %v, standby %v", partitions(m.next.ActiveTasks), partitions(m.next.StandbyTasks)))
	var codes []int8
	for _, status := range resp.Status {
		codes = append(codes, status.StatusCode)
	}
	require.Equal(m.r.t, statuses, codes)
	return resp
}

func (m *thread) leave(epoch int32) {
	m.next.MemberEpoch = epoch
	m.r.expect(nil, m.beat().ErrorCode)
}

const noTasks = "active [], standby []"

func (r *rig) describeStreams() kmsg.StreamsGroupDescribeResponseGroup {
	return send[*kmsg.StreamsGroupDescribeResponse](r, &kmsg.StreamsGroupDescribeRequest{Version: 1, Groups: []string{"g"}}).Groups[0]
}

func TestTasksWaitForTheirTopics(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		r.deleteTopic("t")
		a := r.thread("a")
		a.expect(noTasks, topology.MissingSourceTopics)
		r.failOver()
		require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{StatesFilter: []string{"NotReady"}, TypesFilter: []string{"Streams"}}))

		r.putTopic("t", 2)
		r.creationRefusal = kerr.InvalidReplicationFactor
		require.Contains(r.t, a.expect(noTasks, topology.MissingInternalTopics).Status[0].StatusDetail, "INVALID_REPLICATION_FACTOR")
		r.creationRefusal = nil
		r.pass(9 * time.Second)
		require.Contains(r.t, a.expect(noTasks, topology.MissingInternalTopics).Status[0].StatusDetail, "INVALID_REPLICATION_FACTOR")
		require.Nil(r.t, r.image().TopicNamed("changelog"), "the group pauses after a failure")
		r.pass(time.Second)
		a.expect(noTasks, topology.MissingInternalTopics)
		a.expect("active [0 1], standby []")
		described := r.describeStreams()
		require.Equal(r.t, "Stable", described.State)
		require.EqualValues(r.t, 2, described.Topology.Subtopologies[0].StateChangelogTopics[0].NumPartitions)

		r.putTopic("t", 3)
		a.expect(noTasks, topology.IncorrectlyPartitionedTopics)
	})
}

func TestAMemberWithoutRightsDoesNotDelayTheTopics(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		r.creationRefusal = kerr.TopicAuthorizationFailed
		r.thread("a").expect(noTasks, topology.MissingInternalTopics)
		r.creationRefusal = nil
		r.thread("b").expect(noTasks, topology.MissingInternalTopics)
		require.NotNil(r.t, r.image().TopicNamed("changelog"))
	})
}

func TestATopologyMayComeInAnotherOrder(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		r.putTopic("u", 1)
		r.running("a", func(req *kmsg.StreamsGroupHeartbeatRequest) {
			req.Topology.Subtopologies[0].SourceTopics = []string{"u", "t"}
		})
		r.failOver()
		b := r.thread("b")
		b.next.Topology.Subtopologies[0].SourceTopics = []string{"t", "u"}
		b.expect(noTasks)
	})
}

func TestTheInitialDelayOutlivesItsCoordinator(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.putTopic("changelog", 4)
		a := r.thread("a")
		a.expect(noTasks, topology.AssignmentDelayed)
		r.pass(2 * time.Second)
		r.failOver()
		a.expect(noTasks, topology.AssignmentDelayed)
		r.pass(time.Second)
		a.expect("active [0 1 2 3], standby []")

		b := r.thread("b")
		b.beat()
		b.leave(-1)
		r.failOver()
		a.expect("active [0 1 2 3], standby []")
	})
}

func TestNamingAClientTagSpreadsTheStandbys(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.putTopic("changelog", 4)
		r.configure(map[string]string{"streams.num.standby.replicas": "1"})
		for id, zone := range map[string]string{"a": "east", "b": "east", "c": "east", "d": "west"} {
			m := r.thread(id)
			m.next.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: zone}, {Key: "cell", Value: id}}
			m.beat()
		}
		r.pass(3 * time.Second)
		standbysInTheWest := func() []int32 {
			again := r.thread("d")
			again.next.ClientTags = []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: "west"}, {Key: "cell", Value: "d"}}
			again.beat()
			return r.describeStreams().Members[3].TargetAssignment.StandbyTasks[0].Partitions
		}
		require.Len(r.t, standbysInTheWest(), 1)
		r.configure(map[string]string{"streams.num.standby.replicas": "1", "streams.rack.aware.assignment.tags": "zone"})
		require.Equal(r.t, []int32{0, 1, 2}, standbysInTheWest())
	})
}

func TestMembersThatStartTogetherShareTheFirstAssignment(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.putTopic("changelog", 4)
		a, b := r.thread("a"), r.thread("b")
		require.Positive(r.t, a.expect(noTasks, topology.AssignmentDelayed).MemberEpoch)
		r.pass(2 * time.Second)
		b.expect(noTasks, topology.AssignmentDelayed)
		r.pass(time.Second)
		a.expect("active [0 2], standby []")
		b.expect("active [1 3], standby []")
	})
}

func TestATaskChangesItsRoleWithoutLeavingItsMember(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		a, b := r.running("a"), r.thread("b")
		r.configure(map[string]string{"streams.num.standby.replicas": "1"})
		b.expect("active [], standby [0 1]")
		a.expect("active [0 1], standby [2 3]")
		r.failOver()
		b.expect("active [], standby [0 1]")
		a.expect("active [0 1], standby [2 3]")
		b.expect("active [2 3], standby [0 1]")

		a.leave(-1)
		b.expect("active [0 1 2 3], standby []")
	})
}

func TestAMemberThatMissedAChangeOfRoleRevokesItsStandby(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		r.configure(map[string]string{"streams.num.standby.replicas": "1"})
		a, b, sibling := r.running("a"), r.thread("b"), r.thread("c")
		for _, m := range []*thread{b, a, a, b} {
			m.beat()
		}
		b.leave(-1)
		unaware := *a
		a.expect("active [0 1 2 3], standby []")

		sibling.next.ProcessID = a.next.ProcessID
		sibling.expect(noTasks)
		unaware.expect("active [0 1], standby []")
		sibling.expect(noTasks)
		unaware.beat()
		sibling.expect("active [2 3], standby []")
	})
}

func TestChangingTheNumberOfStandbysAssignsAgain(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		a, b := r.running("a"), r.thread("b")
		b.expect(noTasks)
		a.expect("active [0 1], standby []")
		a.expect("active [0 1], standby []")
		r.configure(map[string]string{"streams.num.standby.replicas": "2"})
		b.expect("active [2 3], standby [0 1]")
	})
}

func TestStaticThreadKeepsItsTasksOverARestart(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		static := func(req *kmsg.StreamsGroupHeartbeatRequest) {
			req.InstanceID, req.ProcessID = new("instance"), new("process")
		}
		old, restarted := r.running("a", static), r.thread("b")
		static(&restarted.next)
		epoch := old.next.MemberEpoch
		r.expect(kerr.UnreleasedInstanceID, restarted.beat().ErrorCode)
		old.leave(-2)
		r.failOver()
		require.Equal(r.t, epoch, restarted.expect("active [0 1 2 3], standby []").MemberEpoch)
		old.next.MemberEpoch = epoch
		r.expect(kerr.FencedInstanceID, old.beat().ErrorCode)
	})
}

func TestEndpointsAreSentWhenTheyChange(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		serving := func(req *kmsg.StreamsGroupHeartbeatRequest) {
			req.UserEndpoint, req.ProcessID = &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "host", Port: 80}, new("process")
		}
		a, b := r.running("a", serving), r.thread("b")
		serving(&b.next)
		r.failOver()
		require.Nil(r.t, a.beat().PartitionsByUserEndpoint)
		b.beat()
		require.Equal(r.t, []int32{0, 1}, a.beat().PartitionsByUserEndpoint[0].ActivePartitions[0].Partitions)
		a.beat()
		b.beat()
		endpoints := a.beat().PartitionsByUserEndpoint
		require.Len(r.t, endpoints, 1, "the threads of an instance share an entry")
		require.Equal(r.t, []int32{0, 1, 2, 3}, endpoints[0].ActivePartitions[0].Partitions)
	})
}

func TestAShutdownRequestHoldsUntilEveryMemberHasLeft(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		a, b := r.running("a"), r.thread("b")
		b.beat()
		b.next.ShutdownApplication = true
		b.leave(-1)
		r.failOver()
		a.expect("active [0 1 2 3], standby []", topology.ShutdownApplication)
		a.leave(-1)
		r.running("c")
	})
}

func TestAShutdownRequestEndsWhenEveryStaticMemberIsAway(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		static := func(req *kmsg.StreamsGroupHeartbeatRequest) {
			req.InstanceID, req.ProcessID = new("instance"), new("process")
		}
		a := r.running("a", static)
		a.next.ShutdownApplication = true
		a.leave(-2)
		restarted := r.running("b", static)
		r.failOver()
		restarted.expect("active [0 1 2 3], standby []")
	})
}

func TestStatusesAboutOneMember(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		r.running("a", func(req *kmsg.StreamsGroupHeartbeatRequest) { req.Topology.Epoch = 1 })
		r.configure(map[string]string{"streams.rack.aware.assignment.tags": "zone"})
		b := r.thread("b")
		b.expect(noTasks, topology.StaleTopology, topology.MissingClientTags)
		b.next.Version = 0
		b.expect(noTasks, topology.StaleTopology)
		b.next.Version, b.next.ClientTags = 1, []kmsg.StreamsGroupHeartbeatRequestClientTag{{Key: "zone", Value: "a"}, {Key: "cell", Value: "b"}}
		b.expect(noTasks, topology.StaleTopology)
	})
}

func TestStreamsHeartbeatRefusals(t *testing.T) {
	type request = kmsg.StreamsGroupHeartbeatRequest
	rejoin := func(q *request) { q.MemberID, q.MemberEpoch, q.Topology = "a", 2, nil }
	for name, each := range map[string]struct {
		change func(*request)
		want   *kerr.Error
	}{
		"no member ID":         {func(q *request) { q.MemberID = "" }, kerr.InvalidRequest},
		"no rebalance timeout": {func(q *request) { q.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
		"no topology":          {func(q *request) { q.Topology = nil }, kerr.InvalidRequest},
		"late topology":        {func(q *request) { q.MemberID, q.MemberEpoch = "a", 2 }, kerr.InvalidRequest},
		"other topology":       {func(q *request) { q.Topology.Subtopologies[0].SubtopologyID = "1" }, kerr.InvalidRequest},
		"large topology":       {func(q *request) { q.Topology.Subtopologies[0].SourceTopics = longNames(40) }, kerr.StreamsInvalidTopology},
		"large process ID": {func(q *request) {
			q.Group, q.ProcessID = "other", &longNames(1)[0]
			for _, key := range longNames(32) { // These alone are within the limit.
				q.ClientTags = append(q.ClientTags, kmsg.StreamsGroupHeartbeatRequestClientTag{Key: key})
			}
		}, kerr.InvalidRequest},
		"one list of tasks": {func(q *request) { q.StandbyTasks = nil }, kerr.InvalidRequest},
		"joins with tasks":  {func(q *request) { q.ActiveTasks = []kmsg.TaskIDs{{SubtopologyID: "0"}} }, kerr.InvalidRequest},
		"unknown task": {func(q *request) {
			rejoin(q)
			q.ActiveTasks = []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{4}}}
		}, kerr.InvalidRequest},
		"long ID of an owned task": {func(q *request) {
			q.MemberEpoch, q.Topology, q.WarmupTasks = 2, nil, []kmsg.TaskIDs{{SubtopologyID: strings.Repeat("x", 256)}}
		}, kerr.InvalidRequest},
		"too many owned tasks": {func(q *request) {
			q.MemberEpoch, q.Topology, q.ActiveTasks = 2, nil, []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: make([]int32, 200_001)}}
		}, kerr.InvalidRequest},
		"negative topology epoch": {func(q *request) { q.Topology.Epoch = -1 }, kerr.StreamsInvalidTopologyEpoch},
		"too many offsets": {func(q *request) {
			rejoin(q)
			q.TaskOffsets = make([]kmsg.TaskOffset, 1_000_001)
		}, kerr.GroupMaxSizeReached},
		"unknown member": {func(q *request) { q.MemberEpoch, q.Topology = 2, nil }, kerr.UnknownMemberID},
		"full group":     {func(*request) {}, kerr.GroupMaxSizeReached},
	} {
		withRig(t, map[string]string{"group.streams.max.size": "1", "group.streams.initial.rebalance.delay.ms": "0"}, func(r *rig) {
			r.running("a")
			before, b := r.describeStreams(), r.thread("b")
			each.change(&b.next)
			resp := b.beat()
			r.expect(each.want, resp.ErrorCode, name)
			require.NotEmpty(r.t, *resp.ErrorMessage, name)
			require.Equal(r.t, before, r.describeStreams(), name)
			require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{}), name)
		})
	}
}

func TestOnlyATasksOwnerCommitsAtAnOlderEpoch(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		a, b := r.running("a"), r.thread("b")
		old := a.next.MemberEpoch
		b.beat()
		a.beat()
		a.expect("active [0 1], standby []")
		r.failOver()
		r.expect(nil, r.commitAs("a", old, "t", 0))
		require.NoError(r.t, r.commitWithin(1, 10, old, "a"))
		r.expect(kerr.StaleMemberEpoch, r.commitAs("a", old, "t", 2))
		r.expect(kerr.StaleMemberEpoch, r.commitAs("a", old, "changelog", 0))
		require.ErrorIs(r.t, r.commitWithin(2, 10, old, "b"), kerr.IllegalGeneration)
		r.expect(kerr.UnknownMemberID, r.commit("t", 1))
	})
}

func TestAnEmptyGroupMovesBetweenClassicAndStreamsWithItsOffsets(t *testing.T) {
	withRig(t, undelayed, func(r *rig) {
		classic := r.form(joinRequest(""))
		r.expect(nil, r.commitAs(classic.MemberID, classic.Generation, "t", 0))
		r.expect(kerr.GroupIDNotFound, r.thread("a").beat().ErrorCode)
		r.leave(classic.MemberID)

		a := r.running("a")
		r.failOver()
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
		r.expect(kerr.InconsistentGroupProtocol, send[joined](r, joinRequest("")).ErrorCode)
		a.leave(-1)

		r.form(joinRequest(""))
		r.failOver()
		require.Equal(r.t, "Stable", r.describe(6).State)
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
	})
}
