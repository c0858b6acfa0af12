package group

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstTopic reads the partitions of a response in either form.
func firstTopic(resp fetched) (partitions []kmsg.OffsetFetchResponseTopicPartition) {
	if resp.Version < 8 {
		return resp.Topics[0].Partitions
	}
	for _, partition := range resp.Groups[0].Topics[0].Partitions {
		partitions = append(partitions, kmsg.OffsetFetchResponseTopicPartition(partition))
	}
	return partitions
}

func TestEveryVersionCommitsAndFetches(t *testing.T) {
	for version := range int16(11) {
		withRig(t, nil, func(r *rig) {
			none := kmsg.OffsetFetchResponseTopicPartition{Partition: 1, Offset: -1, LeaderEpoch: -1, Metadata: new("")}
			require.Equal(r.t, none, firstTopic(send[fetched](r, r.fetchRequest(version, 1)))[0])

			req := r.commitRequest(version, "t", 2, 42)
			req.Topics[0].Partitions[0].Metadata, req.Topics[0].Partitions[0].LeaderEpoch = new("note"), 7
			r.expect(nil, r.sendCommit(req))
			r.failOver()
			want := kmsg.OffsetFetchResponseTopicPartition{Partition: 2, Offset: 42, LeaderEpoch: -1, Metadata: new("note")}
			if version >= 6 {
				want.LeaderEpoch = 7
			}
			require.Equal(r.t, []kmsg.OffsetFetchResponseTopicPartition{want, none}, firstTopic(send[fetched](r, r.fetchRequest(version, 2, 1))))

			all := send[fetched](r, r.fetchRequest(version))
			if version < 2 {
				require.Empty(r.t, all.Topics)
			} else {
				require.Equal(r.t, []kmsg.OffsetFetchResponseTopicPartition{want}, firstTopic(all))
			}
		})
	}
}

func TestFetchTellsNoTopicsFromAllAndAnswersEachGroup(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.commit("t", 1)
		req := r.fetchRequest(7)
		req.Topics = []kmsg.OffsetFetchRequestTopic{}
		require.Empty(r.t, send[fetched](r, req).Topics)

		req.Version, req.Groups = 10, []kmsg.OffsetFetchRequestGroup{
			{Group: "other"},
			{Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{TopicID: [16]byte{99}, Partitions: []int32{0}}}},
			{Group: "g"},
			{Group: "g"},
		}
		groups := send[fetched](r, req).Groups
		require.Len(r.t, groups, 3)
		require.Equal(r.t, kmsg.OffsetFetchResponseGroup{Group: "other"}, groups[0])
		r.expect(kerr.UnknownTopicID, groups[1].Topics[0].Partitions[0].ErrorCode)
		require.EqualValues(r.t, r.topicID("t"), groups[2].Topics[0].TopicID)
	})
}

func TestCommitRefusesPartitionsOneByOne(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.expect(kerr.UnknownTopicOrPartition, r.commit("missing", 1))
		r.expect(kerr.UnknownTopicID, r.sendCommit(r.commitRequest(10, "missing", 0, 1)))
		require.Empty(r.t, r.list(kmsg.ListGroupsRequest{}))

		req := r.commitRequest(9, "t", 0, 0)
		req.Topics[0].Partitions = []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: -1}, {Partition: 4}, {Partition: 0, Metadata: new(strings.Repeat("x", 4097))}, {Partition: 1, Offset: 5},
		}
		answers := send[*kmsg.OffsetCommitResponse](r, req).Topics[0].Partitions
		for i, want := range []*kerr.Error{kerr.UnknownTopicOrPartition, kerr.UnknownTopicOrPartition, kerr.OffsetMetadataTooLarge, nil} {
			r.expect(want, answers[i].ErrorCode)
		}
		require.Equal(r.t, map[string]int64{"t": 5}, r.offsets())
	})
}

func TestWhoMayCommitToAClassicGroup(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req := r.commitRequest(8, "t", 0, 1)
		req.Generation = 1
		r.expect(kerr.IllegalGeneration, r.sendCommit(req))
		r.expect(kerr.GroupIDNotFound, r.commitAs("who", 1, "t", 0))

		member := r.form(joinRequest(""))
		r.expect(kerr.UnknownMemberID, r.commit("t", 1))
		r.expect(kerr.IllegalGeneration, r.commitAs(member.MemberID, 2, "t", 0))
		second := start[joined](r, joinRequest(""))
		r.expect(nil, r.commitAs(member.MemberID, 1, "t", 0), "while preparing")
		send[joined](r, joinRequest(member.MemberID))
		r.expect(kerr.RebalanceInProgress, r.commitAs(member.MemberID, 2, "t", 0), "while completing")

		r.leave(member.MemberID)
		r.leave((<-second).MemberID)
		r.expect(nil, r.commit("t", 1))
	})
}

func TestWhoMayCommitToAndFetchFromAConsumerGroup(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.startRevocation()
		r.expect(nil, r.commitAs("a", 1, "t", 3), "while revoking")
		r.beat("a", 1, 0, 1)
		r.failOver()
		r.expect(nil, r.commitAs("a", 1, "t", 0), "held since that epoch")
		r.expect(kerr.StaleMemberEpoch, r.commitAs("a", 1, "t", 3), "given up")
		r.expect(kerr.StaleMemberEpoch, r.commitAs("a", 3, "t", 0))
		r.expect(kerr.UnknownMemberID, r.commit("t", 1))
		old := r.commitRequest(8, "t", 0, 1)
		old.MemberID, old.Generation = "a", 2
		r.expect(kerr.UnsupportedVersion, r.sendCommit(old))

		fetch := func(id *string, epoch int32) int16 {
			req := r.fetchRequest(9)
			req.Groups[0].MemberID, req.Groups[0].MemberEpoch = id, epoch
			return send[fetched](r, req).Groups[0].ErrorCode
		}
		r.expect(nil, fetch(nil, -1))
		r.expect(nil, fetch(new("a"), 2))
		r.expect(kerr.StaleMemberEpoch, fetch(new("a"), 1))
		r.expect(kerr.UnknownMemberID, fetch(new("who"), 2))
	})
}

// eachProtocol runs a test on a group with offsets for "t" and "u", whose one member subscribes to "t".
func eachProtocol(t *testing.T, settings map[string]string, test func(r *rig, heartbeat, leave func())) {
	prepare := func(r *rig) {
		r.putTopic("u", 1)
		r.commit("t", 1)
		r.commit("u", 2)
	}
	withRig(t, settings, func(r *rig) {
		prepare(r)
		member := r.form(joinRequest(""))
		test(r, func() { r.expect(nil, r.heartbeat(member)) }, func() { r.leave(member.MemberID) })
	})
	withRig(t, settings, func(r *rig) {
		prepare(r)
		r.beat("a", 0)
		test(r, func() { r.expect(nil, r.beat("a", 1).ErrorCode) }, func() { r.beat("a", -1) })
	})
}

func TestOffsetDeleteSparesSubscribedTopics(t *testing.T) {
	eachProtocol(t, nil, func(r *rig, _, leave func()) {
		req := &kmsg.OffsetDeleteRequest{Group: "g"}
		for _, topic := range []string{"t", "u", "missing"} {
			req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)})
		}
		resp := send[*kmsg.OffsetDeleteResponse](r, req)
		for i, want := range []*kerr.Error{kerr.GroupSubscribedToTopic, nil, kerr.UnknownTopicOrPartition} {
			r.expect(want, resp.Topics[i].Partitions[0].ErrorCode)
		}
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
		leave()
		send[*kmsg.OffsetDeleteResponse](r, req)
		require.Empty(r.t, r.offsets())
		req.Group = "other"
		r.expect(kerr.GroupIDNotFound, send[*kmsg.OffsetDeleteResponse](r, req).ErrorCode)
	})
}

var shortRetention = map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000"}

func TestOffsetsExpireOnceNobodyHasUsedThem(t *testing.T) {
	eachProtocol(t, shortRetention, func(r *rig, heartbeat, leave func()) {
		for range 20 {
			r.pass(5 * time.Second)
			heartbeat()
		}
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
		leave()
		r.pass(30 * time.Second)
		r.failOver()
		r.pass(29 * time.Second)
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
		r.pass(2 * time.Second)
		r.failOver()
		require.Empty(r.t, r.offsets())
		require.Empty(r.t, r.list(kmsg.ListGroupsRequest{}))
	})
}

func TestOlderClientsChooseWhenOffsetsExpire(t *testing.T) {
	withRig(t, shortRetention, func(r *rig) {
		r.putTopic("u", 1)
		retained, backdated := r.commitRequest(2, "t", 0, 1), r.commitRequest(1, "u", 0, 2)
		retained.RetentionTimeMillis = time.Hour.Milliseconds()
		backdated.Topics[0].Partitions[0].Timestamp = time.Now().Add(-time.Minute).UnixMilli()
		r.sendCommit(retained)
		r.sendCommit(backdated)
		r.failOver()
		for _, span := range []time.Duration{2 * time.Second, 59 * time.Minute} {
			r.pass(span)
			require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
		}
		r.pass(time.Minute)
		require.Empty(r.t, r.offsets())
	})
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	for _, away := range []bool{false, true} {
		withRig(t, nil, func(r *rig) {
			r.commit("t", 1)
			if away {
				r.OnResignation(0)
			}
			r.deleteTopic("t")
			r.putTopic("t", 4)
			if away {
				r.failOver()
			}
			require.Empty(r.t, r.offsets())
			require.EqualValues(r.t, -1, firstTopic(send[fetched](r, r.fetchRequest(9, 0)))[0].Offset)

			if r.pass(0); away {
				r.pass(10 * time.Minute)
			}
			r.failOver()
			require.Empty(r.t, r.list(kmsg.ListGroupsRequest{}), "the log no longer has them")
		})
	}
}

func TestMoreOffsetsThanFitInOneBatch(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		const partitions = 5000
		r.putTopic("t", partitions)
		req := r.commitRequest(9, "t", 0, 0)
		req.Group = strings.Repeat("g", 4096)
		for index := range int32(partitions) {
			req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: index})
		}
		r.expect(nil, r.sendCommit(req))
		r.failOver()
		require.Len(r.t, firstTopic(send[fetched](r, &kmsg.OffsetFetchRequest{Version: 7, Group: req.Group})), partitions)
		r.expect(nil, r.deleteGroup(req.Group))
		r.failOver()
		require.Empty(r.t, r.list(kmsg.ListGroupsRequest{}))
	})
}
