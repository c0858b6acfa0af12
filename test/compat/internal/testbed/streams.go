package testbed

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// StreamsThread stands in for a Kafka Streams application of one thread, as far as its group can tell.
type StreamsThread struct {
	t           *testing.T
	coordinator kmsg.Requestor
	group       string
}

// JoinStreamsGroup joins a group with a topology that reads one topic and has one changelog. It returns
// once the member has its tasks, and sends no more heartbeats.
func (b *Bed) JoinStreamsGroup(t *testing.T, group, source, changelog string) *StreamsThread {
	client, thread := b.Client(t), &StreamsThread{t: t, group: group}
	join := &kmsg.StreamsGroupHeartbeatRequest{
		Group: group, MemberID: "thread", ProcessID: new("process"), RebalanceTimeoutMillis: 60_000,
		UserEndpoint: &kmsg.StreamsGroupHeartbeatRequestUserEndpoint{Host: "host", Port: 80},
		ActiveTasks:  []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
			{SubtopologyID: "0", SourceTopics: []string{source}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: changelog}}},
		}},
	}
	Eventually(t, func(c *assert.CollectT) {
		found := b.Admin.FindGroupCoordinators(t.Context(), group)[group]
		require.NoError(c, found.Err)
		thread.coordinator = client.Broker(int(found.NodeID))
		response, err := join.RequestWith(t.Context(), thread.coordinator)
		require.NoError(c, err)
		require.NoError(c, kerr.ErrorForCode(response.ErrorCode))
		assert.NotEmpty(c, response.ActiveTasks, "%v", response.Status)
	})
	return thread
}

// Leave leaves the group.
func (s *StreamsThread) Leave() {
	leave := &kmsg.StreamsGroupHeartbeatRequest{Group: s.group, MemberID: "thread", MemberEpoch: -1}
	response, err := leave.RequestWith(s.t.Context(), s.coordinator)
	require.NoError(s.t, err)
	require.NoError(s.t, kerr.ErrorForCode(response.ErrorCode))
}
