package group

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file has the requests that the tests make, all about group "g" unless they say otherwise.

type (
	joined  = *kmsg.JoinGroupResponse
	synced  = *kmsg.SyncGroupResponse
	beat    = *kmsg.ConsumerGroupHeartbeatResponse
	fetched = *kmsg.OffsetFetchResponse
)

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: 1, Topics: topics}).AppendTo(nil)
}

func cooperativeSubscription(owned ...int32) []byte {
	partitions := []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: owned}}
	return (&kmsg.ConsumerMemberMetadata{Version: 1, Topics: []string{"t"}, OwnedPartitions: partitions}).AppendTo(nil)
}

func assignmentOf(partitions ...int32) []byte {
	topics := []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: partitions}}
	return (&kmsg.ConsumerMemberAssignment{Version: 1, Topics: topics}).AppendTo(nil)
}

// joinRequest has the last version that admits a member without first giving it an ID.
func joinRequest(id string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: "g", MemberID: id, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription("t")}},
	}
}

func staticJoinRequest(version int16, instance string) *kmsg.JoinGroupRequest {
	req := joinRequest("")
	req.Version, req.InstanceID = version, &instance
	return req
}

// syncRequest has a leader give all of topic "t" to itself.
func syncRequest(member joined) *kmsg.SyncGroupRequest {
	return &kmsg.SyncGroupRequest{
		Version: 5, Group: "g", MemberID: member.MemberID, Generation: member.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member.MemberID, MemberAssignment: assignmentOf(0, 1, 2, 3)}},
	}
}

// form makes a stable classic group of one.
func (r *rig) form(req *kmsg.JoinGroupRequest) joined {
	member := send[joined](r, req)
	r.expect(nil, member.ErrorCode)
	sync := syncRequest(member)
	sync.Group = req.Group
	r.expect(nil, send[synced](r, sync).ErrorCode)
	return member
}

// formPair makes a stable classic group of two.
func (r *rig) formPair(second *kmsg.JoinGroupRequest) (leader, follower joined) {
	leader = r.form(joinRequest(""))
	waiting := start[joined](r, second)
	leader, follower = r.form(joinRequest(leader.MemberID)), <-waiting
	r.expect(nil, send[synced](r, syncRequest(follower)).ErrorCode)
	return leader, follower
}

func (r *rig) heartbeat(member joined) int16 {
	req := &kmsg.HeartbeatRequest{Group: "g", MemberID: member.MemberID, Generation: member.Generation}
	return send[*kmsg.HeartbeatResponse](r, req).ErrorCode
}

func (r *rig) leave(id string) {
	r.expect(nil, send[*kmsg.LeaveGroupResponse](r, &kmsg.LeaveGroupRequest{Group: "g", MemberID: id}).ErrorCode)
}

func (r *rig) describe(version int16) kmsg.DescribeGroupsResponseGroup {
	return send[*kmsg.DescribeGroupsResponse](r, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{"g"}}).Groups[0]
}

func (r *rig) describeConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return send[*kmsg.ConsumerGroupDescribeResponse](r, &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{"g"}}).Groups[0]
}

func (r *rig) list(req kmsg.ListGroupsRequest) (ids []string) {
	req.Version = 5
	resp := send[*kmsg.ListGroupsResponse](r, &req)
	r.expect(nil, resp.ErrorCode)
	for _, group := range resp.Groups {
		ids = append(ids, group.Group)
	}
	return ids
}

// beatRequest is a heartbeat with every field, from a subscriber of topic "t" that owns the given
// partitions of it.
func (r *rig) beatRequest(id string, epoch int32, owned ...int32) *kmsg.ConsumerGroupHeartbeatRequest {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "g", MemberID: id, MemberEpoch: epoch, RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
		SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	if len(owned) > 0 {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: r.topicID("t"), Partitions: owned})
	}
	return req
}

func (r *rig) beat(id string, epoch int32, owned ...int32) beat {
	return send[beat](r, r.beatRequest(id, epoch, owned...))
}

// assigned lists the partitions in a successful heartbeat by topic name.
func (r *rig) assigned(resp beat) map[string][]int32 {
	r.t.Helper()
	r.expect(nil, resp.ErrorCode)
	require.NotNil(r.t, resp.Assignment)
	topics := map[string][]int32{}
	for _, topic := range resp.Assignment.Topics {
		topics[r.image().Topic(topic.TopicID).Name] = topic.Partitions
	}
	return topics
}

// commitRequest comes from outside the group.
func (r *rig) commitRequest(version int16, topic string, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	entry := kmsg.NewOffsetCommitRequestTopicPartition()
	entry.Partition, entry.Offset = partition, offset
	req.Version, req.Group = version, "g"
	req.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{entry}}}
	if known := r.image().TopicNamed(topic); known != nil {
		req.Topics[0].TopicID = known.ID
	}
	return req
}

func (r *rig) sendCommit(req *kmsg.OffsetCommitRequest) int16 {
	return send[*kmsg.OffsetCommitResponse](r, req).Topics[0].Partitions[0].ErrorCode
}

func (r *rig) commit(topic string, offset int64) int16 {
	return r.sendCommit(r.commitRequest(9, topic, 0, offset))
}

func (r *rig) commitAs(id string, epoch int32, topic string, partition int32) int16 {
	req := r.commitRequest(9, topic, partition, 1)
	req.MemberID, req.Generation = id, epoch
	return r.sendCommit(req)
}

// fetchRequest asks for partitions of topic "t", or for everything if there are none.
func (r *rig) fetchRequest(version int16, partitions ...int32) *kmsg.OffsetFetchRequest {
	req := &kmsg.OffsetFetchRequest{Version: version, Group: "g", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g", MemberEpoch: -1}}}
	if len(partitions) > 0 {
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: partitions}}
		req.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", TopicID: r.topicID("t"), Partitions: partitions}}
	}
	return req
}

// offsets has the first committed offset of each topic.
func (r *rig) offsets() map[string]int64 {
	resp := send[fetched](r, r.fetchRequest(7))
	r.expect(nil, resp.ErrorCode)
	offsets := map[string]int64{}
	for _, topic := range resp.Topics {
		offsets[topic.Topic] = topic.Partitions[0].Offset
	}
	return offsets
}
