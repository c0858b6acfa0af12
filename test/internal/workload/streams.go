package workload

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/history"
)

var streamsGroup = group{"streams", plain}

// streamsMember is the role of a member of a Streams group. franz-go has no such member, so it sends the requests
// itself. It reads nothing. For each of its tasks it commits the time as an offset, so that offsets rise whichever
// member has the task, and a commit that was accepted from a former owner would take them backwards.
func streamsMember(ctx context.Context, a *actor) error {
	client, err := kgo.NewClient(a.options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	g := streamsGroup
	heartbeat := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	heartbeat.Group, heartbeat.MemberID, heartbeat.ProcessID = g.name, a.newMemberID(), &a.name
	heartbeat.RebalanceTimeoutMillis = 3 * sessionMillis
	heartbeat.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{g.topic.name}}},
	}
	heartbeat.ActiveTasks, heartbeat.StandbyTasks, heartbeat.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	// The coordinator is looked up only when it is unknown. A lookup may go to a silent broker, and outlast the session.
	var coordinator *kgo.Broker
	for pause(ctx, heartbeatMillis*time.Millisecond) {
		if coordinator == nil {
			found := kadm.NewClient(client).FindGroupCoordinators(ctx, g.name)[g.name]
			if found.Err != nil {
				return found.Err
			}
			coordinator = client.Broker(int(found.NodeID))
		}
		response, err := heartbeat.RequestWith(ctx, coordinator)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if kerr.IsRetriable(err) {
			coordinator = nil
			continue
		} else if err != nil {
			return err
		}
		if heartbeat.MemberEpoch, heartbeat.Topology = response.MemberEpoch, nil; response.ActiveTasks != nil {
			heartbeat.ActiveTasks = response.ActiveTasks
		}
		if err := a.commitTasks(ctx, client, coordinator, heartbeat); err != nil {
			a.fail(err)
		}
	}
	return nil
}

// commitTasks commits for each task that the member owns, and then fetches the offset from the same coordinator.
func (a *actor) commitTasks(ctx context.Context, client *kgo.Client, coordinator *kgo.Broker, member *kmsg.StreamsGroupHeartbeatRequest) error {
	g := streamsGroup
	for _, tasks := range member.ActiveTasks {
		for _, index := range tasks.Partitions {
			source, err := askLeadership(ctx, client, kmsg.MetadataRequestTopic{Topic: &g.topic.name}, index)
			if err != nil {
				return err
			}
			commit := history.Event{Kind: history.Storing, Group: g.name, Partition: source.partition, Offset: time.Now().UnixMicro()}
			request := commitRequest(commit)
			request.MemberID, request.Generation, request.Topics[0].TopicID = member.MemberID, member.MemberEpoch, source.topicID
			a.record(commit)
			if err := commitOnce(ctx, coordinator, request); err != nil {
				return err
			}
			commit.Kind = history.Stored
			a.succeed(commit)
			offsets, err := a.load.fetchOffsets(ctx, coordinator, g)
			if err != nil {
				return err
			}
			a.record(history.Event{Kind: history.Fetched, Group: g.name, Partition: commit.Partition, Offset: offsets[commit.Partition]})
		}
	}
	return nil
}
