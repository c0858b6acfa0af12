// Package testgroup gives tests members of share groups and Streams groups, in a cluster of one broker.
package testgroup

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/notify"
)

// Accept has a share consumer poll once, and accept the records at the given offsets. It holds the others until
// it is closed.
func Accept(ctx context.Context, consumer *kgo.Client, offsets ...int64) error {
	fetches := consumer.PollFetches(ctx)
	for record := range fetches.RecordsAll() {
		if slices.Contains(offsets, record.Offset) {
			record.Ack(kgo.AckAccept)
		}
	}
	return cmp.Or(fetches.Err(), consumer.FlushAcks(ctx))
}

// StreamsMember is the ID of the member that JoinStreams adds.
const StreamsMember = "instance"

// JoinStreams adds a member to a Streams group, and returns once it has tasks. Its topology reads sources, and
// then the repartition topic GROUP-repartition, which the broker creates. It stays until its session ends.
func JoinStreams(ctx context.Context, client *kgo.Client, group string, sources ...string) error {
	repartition := group + "-repartition"
	request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	request.Group, request.MemberID, request.ProcessID, request.RebalanceTimeoutMillis = group, StreamsMember, new("process"), 60_000
	request.ActiveTasks, request.StandbyTasks, request.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
		{SubtopologyID: "0", SourceTopics: sources, RepartitionSinkTopics: []string{repartition}},
		{SubtopologyID: "1", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: repartition}}},
	}}
	for notify.Sleep(ctx, 20*time.Millisecond, nil) {
		response, err := sendHeartbeat(ctx, client, request)
		switch {
		case kerr.IsRetriable(err):
		case err != nil || len(response.ActiveTasks) > 0:
			return err
		default:
			request.MemberEpoch, request.Topology = response.MemberEpoch, nil
		}
	}
	return ctx.Err()
}

// LeaveStreams removes the member that JoinStreams has added.
func LeaveStreams(ctx context.Context, client *kgo.Client, group string) error {
	request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	request.Group, request.MemberID, request.MemberEpoch = group, StreamsMember, -1
	_, err := sendHeartbeat(ctx, client, request)
	return err
}

// sendHeartbeat finds the coordinator itself, because the Kafka client cannot route this request.
func sendHeartbeat(ctx context.Context, client *kgo.Client, request *kmsg.StreamsGroupHeartbeatRequest) (*kmsg.StreamsGroupHeartbeatResponse, error) {
	found := kadm.NewClient(client).FindGroupCoordinators(ctx, request.Group)[request.Group]
	if found.Err != nil {
		return nil, found.Err
	}
	response, err := request.RequestWith(ctx, client.Broker(int(found.NodeID)))
	if err != nil {
		return nil, err
	}
	return response, kerr.ErrorForCode(response.ErrorCode)
}
