package record

import (
	"encoding/hex"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/metadata"
)

var (
	topic      = metadata.TopicID{15: 1}
	p0, p1, p2 = metadata.TopicIDPartition{Topic: topic}, metadata.TopicIDPartition{Topic: topic, Partition: 1}, metadata.TopicIDPartition{Topic: topic, Partition: 2}

	active, standby = assignment.Task{Subtopology: "0", Partition: 1}, assignment.Task{Role: assignment.Standby, Subtopology: "1", Partition: 2}
)

// golden pins the stored bytes. Kafka 4.4 reads each of them but the share state, and writes it back the same.
var golden = []struct {
	record     Record
	key, value string
}{
	{Record{Key{KindOffsetCommit, "g", "t", 3}, Offset{Offset: 42, LeaderEpoch: 7, Metadata: "m", Topic: topic, CommittedAt: 1000}},
		"000100016700017400000003", "0004000000000000002a00000007026d00000000000003e801001000000000000000000000000000000001"},
	{Record{Key{KindOffsetCommit, "g", "t", 3}, Offset{Offset: 42, LeaderEpoch: -1, Topic: topic, CommittedAt: 1000, ExpiresAt: 2000}},
		"000100016700017400000003", "0004000000000000002affffffff0100000000000003e802001000000000000000000000000000000001904e0800000000000007d0"},
	{Record{Key{KindOffsetCommit, "g", "t", 3}, Offset{Offset: 42, LeaderEpoch: -1, Topic: topic, CommittedAt: 1000, Mirrored: true}},
		"000100016700017400000003", "0004000000000000002affffffff0100000000000003e802001000000000000000000000000000000001914e00"},
	{Record{Key{KindGroupMetadata, "g", "", 0}, &kmsg.GroupMetadataValue{
		Version: GroupMetadataVersion, ProtocolType: "c", Generation: 2, Protocol: new("p"), Leader: new("m"), CurrentStateTimestamp: 1000,
		Members: []kmsg.GroupMetadataValueMember{{MemberID: "m", Subscription: []byte{1}, Assignment: []byte{2}}},
	}},
		"0002000167", "00030001630000000200017000016d00000000000003e80000000100016dffff00000000000000000000000000000001010000000102"},
	{Record{Key{KindConsumerGroupMetadata, "g", "", 0}, Consumer.Group.Value(GroupEpoch{Epoch: 5, Hash: 9})},
		"0003000167", "0000000000050100080000000000000009"},
	{Record{Key{KindMemberMetadata, "g", "m", 0}, Consumer.Member.Value(Member{
		InstanceID: "i", RackID: "r", ClientID: "c", ClientHost: "h", Topics: []string{"t"}, Regex: "x", RebalanceTimeout: time.Second, Assignor: "range",
	})},
		"000500016700016d", "000002690272026302680202740278000003e80672616e676501000100"},
	{Record{Key{KindMemberMetadata, "g", "m", 0}, Consumer.Member.Value(Member{SessionTimeout: time.Second, Protocols: []Protocol{{"p", []byte{1}}}})},
		"000500016700016d", "0000000001010101000000000001000c01000003e802027002010000"},
	{Record{Key{KindMemberMetadata, "g", "m", 0}, Consumer.Member.Value(Member{Regex: "x", Principal: "User:a"})},
		"000500016700016d", "000000000101010278000000000002000100904e06557365723a61"},
	{Record{Key{KindMemberMetadata, "g", "m", 0}, Consumer.Member.Value(Member{Regex: "x", Principal: "User:a", PrincipalGroups: []string{"Group:b"}})},
		"000500016700016d", "000000000101010278000000000003000100904e06557365723a61914e09020847726f75703a62"},
	{Record{Key{KindTargetAssignmentMetadata, "g", "", 0}, Consumer.TargetEpoch.Value(5)},
		"0006000167", "00000000000500"},
	{Record{Key{KindTargetAssignmentMember, "g", "m", 0}, Consumer.Target.Value(assignment.Set{p0, p1})},
		"000700016700016d", "000002000000000000000000000000000000010300000000000000010000"},
	{Record{Key{KindCurrentAssignment, "g", "m", 0}, Consumer.Current.Value(CurrentPartitions{
		Epoch: 5, PreviousEpoch: 4, State: Unrevoked, Assigned: assignment.Set{p0, p1}, PendingRevocation: assignment.Set{p2},
		AssignmentEpochs: map[metadata.TopicIDPartition]int32{p0: 1, p1: 2, p2: 3},
	})},
		"000800016700016d", "0000000000050000000401020000000000000000000000000000000103000000000000000101000903000000010000000202000000000000000000000000000000010200000002010005020000000300"},

	{Record{Key{KindShareGroupMetadata, "g", "", 0}, Share.Group.Value(GroupEpoch{Epoch: 5, Hash: 9})},
		"000b000167", "000000000005000000000000000900"},
	{Record{Key{KindShareMemberMetadata, "g", "m", 0}, Share.Member.Value(Member{RackID: "r", ClientID: "c", ClientHost: "h", Topics: []string{"t"}})},
		"000a00016700016d", "000002720263026802027400"},
	{Record{Key{KindShareTargetAssignmentMetadata, "g", "", 0}, Share.TargetEpoch.Value(5)},
		"000c000167", "00000000000500"},
	{Record{Key{KindShareTargetAssignmentMember, "g", "m", 0}, Share.Target.Value(assignment.Set{p0, p1})},
		"000d00016700016d", "000002000000000000000000000000000000010300000000000000010000"},
	{Record{Key{KindShareCurrentAssignment, "g", "m", 0}, Share.Current.Value(CurrentPartitions{
		Epoch: 5, PreviousEpoch: 4, Assigned: assignment.Set{p0}, AssignmentEpochs: map[metadata.TopicIDPartition]int32{},
	})},
		"000e00016700016d", "0000000000050000000400020000000000000000000000000000000102000000000000"},
	{Record{Key{KindShareState, "g", string(topic[:]), 3}, ShareState{Epoch: 9, Sequence: 2, LeaderEpoch: 5, TopicPartitions: 4, Progress: inflight.Progress{
		Next: 30, Ranges: []inflight.Range{{First: 12, Last: 14, Deliveries: 2}, {First: 20, Last: 20, State: inflight.Rejected, Deliveries: 1}},
	}}},
		"271000016700100000000000000000000000000000000100000003", "0000000000000000000900000000000000020000000500000004000000000000001e0318040000020c0001000100"},
	{Record{Key{KindShareState, "g", string(topic[:]), 3}, ShareState{Progress: inflight.Progress{Next: 1, Ranges: []inflight.Range{{State: inflight.Exhausted, Deliveries: 5}}}}},
		"271000016700100000000000000000000000000000000100000003", "0000000000000000000000000000000000000000000000000000000000000000000102000002000500"},

	{Record{Key{KindStreamsGroupMetadata, "g", "", 0}, Streams.Group.Value(GroupEpoch{Epoch: 5, Hash: 9, ValidatedTopologyEpoch: 1, ShutdownBy: "m"})},
		"0011000167", "000000000005000000000000000902000400000001904e016d"},
	{Record{Key{KindStreamsMemberMetadata, "g", "m", 0}, Streams.Member.Value(Member{
		InstanceID: "i", RackID: "r", ClientID: "c", ClientHost: "h", RebalanceTimeout: time.Second,
		TopologyEpoch: 1, ProcessID: "p", Endpoint: Endpoint{"e", 80}, ClientTags: []ClientTag{{"k", "v"}},
	})},
		"001300016700016d", "00000269027202630268000003e800000001027001026500500002026b02760000"},
	{Record{Key{KindStreamsMemberMetadata, "g", "m", 0}, Streams.Member.Value(Member{})},
		"001300016700016d", "000000000101000000000000000001ff0100"},
	{Record{Key{KindStreamsTargetAssignmentMetadata, "g", "", 0}, Streams.TargetEpoch.Value(5)},
		"0014000167", "00000000000500"},
	{Record{Key{KindStreamsTargetAssignmentMember, "g", "m", 0}, Streams.Target.Value(assignment.Tasks{active, standby})},
		"001500016700016d", "00000202300200000001000202310200000002000100"},
	{Record{Key{KindStreamsCurrentAssignment, "g", "m", 0}, Streams.Current.Value(CurrentTasks{
		Epoch: 5, PreviousEpoch: 4, State: Unrevoked, Assigned: assignment.Tasks{standby}, PendingRevocation: assignment.Tasks{active},
		AssignmentEpochs: map[assignment.Task]int32{active: 2, standby: 3},
	})},
		"001600016700016d", "000000000005000000040201020231020000000201000502000000030102023002000000010100050200000002010100"},
	{Record{Key{KindStreamsTopology, "g", "", 0}, StreamsTopology.Value(topology.Topology{Epoch: 1, Subtopologies: []topology.Subtopology{{
		SubtopologyID: "0", SourceTopics: []string{"s"}, RepartitionSinkTopics: []string{"o"},
		StateChangelogTopics:    []kmsg.TopicInfo{{Topic: "c", ReplicationFactor: 3, Configs: []kmsg.TopicInfoConfig{{Key: "k", Value: "v"}}}},
		RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "r", NumPartitions: 2}},
		CopartitionGroups:       []topology.CopartitionGroup{{SourceTopics: []int16{0}, RepartitionSourceTopics: []int16{0}}},
	}}})},
		"0017000167", "0000000000010202300202730102026300000000000302026b0276000002026f02027200000002000001000202000001020000000000"},
}

func TestRecordsKeepTheirBytes(t *testing.T) {
	for _, each := range golden {
		key, value := each.record.Encode()
		require.Equal(t, each.key, hex.EncodeToString(key))
		require.Equal(t, each.value, hex.EncodeToString(value))

		tombstone, err := Decode(key, nil)
		require.NoError(t, err)
		require.Equal(t, Record{Key: each.record.Key}, tombstone)

		decoded, err := Decode(key, value)
		require.NoError(t, err)
		clear(key)
		clear(value)
		require.Equal(t, each.record, decoded)
	}
}

func TestEveryKindHasItsBytesPinned(t *testing.T) {
	missing := maps.Clone(formats)
	for _, each := range golden {
		delete(missing, each.record.Kind)
	}
	require.Empty(t, slices.Sorted(maps.Keys(missing)))
}

func TestCutRecordsAreRefused(t *testing.T) {
	for _, each := range golden {
		key, value := each.record.Encode()
		for length := range len(key) {
			_, err := Decode(key[:length], value)
			require.ErrorContains(t, err, "malformed key")
		}
		for length := range len(value) {
			_, err := Decode(key, value[:length])
			require.ErrorContains(t, err, "malformed value", "%d bytes of %+v", length, each.record)
		}
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	_, err := Decode([]byte{0, 99, 0, 1, 'g'}, nil)
	require.ErrorContains(t, err, "record type 99 is unknown")
	key, value := golden[0].record.Encode()
	value[1]++
	_, err = Decode(key, value)
	require.ErrorContains(t, err, "version 5 of record type 1 is unknown")
}

func TestCorruptValuesAreRefusedOrReadConsistently(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, value := rapid.SampledFrom(golden).Draw(t, "record").record.Encode()
		value[rapid.IntRange(0, len(value)-1).Draw(t, "position")] = rapid.Byte().Draw(t, "byte")
		if decoded, err := Decode(key, value); err == nil {
			_, err = Decode(decoded.Encode())
			require.NoError(t, err)
		}
	})
}
