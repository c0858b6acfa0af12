// Package testgroup gives tests members of share groups and Streams groups, in a cluster of one broker.
package testgroup

import (
	"cmp"
	"context"
	"slices"
	"time"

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

// JoinStreams adds a member to a Streams group, and returns once it has tasks. Its topology reads source, and
// then the repartition topic GROUP-repartition, which the broker creates. It stays until its session ends.
func JoinStreams(ctx context.Context, client *kgo.Client, group, source string) error {
	repartition := group + "-repartition"
	request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	request.Group, request.MemberID, request.ProcessID, request.RebalanceTimeoutMillis = group, StreamsMember, new("process"), 60_000
	request.ActiveTasks, request.StandbyTasks, request.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
		{SubtopologyID: "0", SourceTopics: []string{source}, RepartitionSinkTopics: []string{repartition}},
		{SubtopologyID: "1", RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: repartition}}},
	}}
	for notify.Sleep(ctx, 20*time.Millisecond, nil) {
		// Looking for a coordinator creates the topic that holds the groups.
		if _, err := (&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{group}}).RequestWith(ctx, client); err != nil {
			return err
		}
		response, err := request.RequestWith(ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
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
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}
