package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/checker"
	"github.com/ikada-io/ikada/test/internal/history"
)

// The share consumers send their requests themselves. The checker must know which leader epoch gave out or
// accepted each record, and a client library does not tell.

const shareGroupName = "queue"

// shared are the topics that the share group reads.
var shared = []topic{plain, ledger}

var shareGroupSettings = map[string]string{
	"share.auto.offset.reset":       "earliest",
	"share.isolation.level":         "read_committed",
	"share.record.lock.duration.ms": fmt.Sprint(recordLockMillis),
	"share.delivery.count.limit":    fmt.Sprint(checker.DeliveryLimit),
}

// configureShareGroup gives the share group its settings.
func configureShareGroup(ctx context.Context, client *kgo.Client) error {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: shareGroupName}
	for name, value := range shareGroupSettings {
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	request := kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

// A shareConsumer is one member of the share group.
type shareConsumer struct {
	*actor
	client *kgo.Client
	member string
}

// shareMember is the role of a member of the share group.
func shareMember(ctx context.Context, a *actor) error {
	client, err := kgo.NewClient(a.options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	c := shareConsumer{a, client, a.newMemberID()}
	heartbeat := kmsg.NewPtrShareGroupHeartbeatRequest()
	heartbeat.GroupID, heartbeat.MemberID = shareGroupName, c.member
	for _, t := range among(shared, a.load.topics) {
		heartbeat.SubscribedTopicNames = append(heartbeat.SubscribedTopicNames, t.name)
	}
	var assigned []kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition
	for a.pace(ctx, pollInterval) {
		response, err := heartbeat.RequestWith(ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return err
		}
		if heartbeat.MemberEpoch = response.MemberEpoch; response.Assignment != nil {
			assigned = response.Assignment.TopicPartitions
		}
		if len(assigned) == 0 {
			continue
		}
		if t := assigned[rand.IntN(len(assigned))]; len(t.Partitions) > 0 {
			if err := c.consume(ctx, kmsg.MetadataRequestTopic{TopicID: t.TopicID}, t.Partitions[rand.IntN(len(t.Partitions))]); err != nil {
				a.fail(err)
			}
		}
	}
	return nil
}

// consume acquires records of one partition in a new share session, and acknowledges them. It asks the broker for
// the leader epoch before the one and after the other, so that the history has a lower and an upper bound.
func (c shareConsumer) consume(ctx context.Context, t kmsg.MetadataRequestTopic, index int32) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	found, err := askLeadership(ctx, c.client, t, index)
	if err != nil {
		return err
	}
	leader := c.client.Broker(int(found.leader))
	before, err := askLeadership(ctx, leader, t, index)
	if err != nil || before.leader != found.leader {
		return err
	}
	ranges, records, err := c.acquire(ctx, leader, before)
	if err != nil || len(ranges) == 0 {
		return err
	}
	batches, accepted := decideOn(ranges, records)
	c.record(history.Event{Kind: history.Accepting, Group: shareGroupName, Partition: before.partition, Records: accepted})
	if err := c.acknowledge(ctx, leader, before, batches); err != nil {
		return err
	}
	after, err := askLeadership(ctx, leader, t, index)
	if err == nil && len(accepted) > 0 {
		c.succeed(history.Event{Kind: history.Accepted, Group: shareGroupName, Partition: before.partition, Epoch: after.epoch, Records: accepted})
	}
	return err
}

type acquiredRange = kmsg.ShareFetchResponseTopicPartitionAcquiredRecord

func (c shareConsumer) acquire(ctx context.Context, leader *kgo.Broker, at leadership) ([]acquiredRange, []history.Record, error) {
	request := kmsg.NewPtrShareFetchRequest()
	request.GroupID, request.MemberID = new(shareGroupName), &c.member
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(pollInterval/time.Millisecond), 1, 1<<20
	request.MaxRecords, request.ShareAcquireMode = []int32{7, pollRecords}[rand.IntN(2)], int8(rand.IntN(2))
	request.BatchSize = request.MaxRecords
	request.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: at.topicID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{Partition: at.partition.Index}}}}
	event := history.Event{Kind: history.Acquiring, Group: shareGroupName, Partition: at.partition, Epoch: at.epoch}
	c.record(event)
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return nil, nil, err
	}
	return c.recordAcquired(event, response)
}

// recordAcquired follows an Acquiring event with what the response has. It records no answer if the response has
// records that cannot be read, since they have used up a delivery.
func (a *actor) recordAcquired(event history.Event, response *kmsg.ShareFetchResponse) ([]acquiredRange, []history.Record, error) {
	event.Kind = history.Acquired
	var answer kmsg.ShareFetchResponseTopicPartition
	if len(response.Topics) > 0 && len(response.Topics[0].Partitions) > 0 {
		answer = response.Topics[0].Partitions[0]
	}
	if err := kerr.ErrorForCode(cmp.Or(response.ErrorCode, answer.ErrorCode)); err != nil {
		a.record(event)
		return nil, nil, err
	}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Topic: event.Partition.Topic, Partition: event.Partition.Index},
		&kmsg.FetchResponseTopicPartition{RecordBatches: answer.Records}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil && isBadChecksum(fetched.Err) {
		a.recordProblem(fmt.Errorf("%s: %w", event.Partition, fetched.Err))
		return nil, nil, nil
	}
	if fetched.Err != nil {
		return nil, nil, fetched.Err
	}
	for _, r := range fetched.Records {
		if slices.ContainsFunc(answer.AcquiredRecords, func(acquired acquiredRange) bool { return covers(acquired, r.Offset) }) {
			event.Records = append(event.Records, history.Record{Offset: r.Offset, Value: ValueOf(r)})
		}
	}
	a.record(event)
	return answer.AcquiredRecords, event.Records, nil
}

func covers(r acquiredRange, offset int64) bool {
	return r.FirstOffset <= offset && offset <= r.LastOffset
}

type acknowledgement = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

// decideOn accepts most ranges. On their first delivery it releases a few, and leaves a few to the lock's timeout.
func decideOn(ranges []acquiredRange, records []history.Record) (batches []acknowledgement, accepted []history.Record) {
	for _, r := range ranges {
		status := kgo.AckAccept
		switch chance := rand.IntN(20); {
		case r.DeliveryCount == 1 && chance == 0:
			continue
		case r.DeliveryCount == 1 && chance == 1:
			status = kgo.AckRelease
		default:
			accepted = append(accepted, slices.DeleteFunc(slices.Clone(records), func(record history.Record) bool { return !covers(r, record.Offset) })...)
		}
		batches = append(batches, acknowledgement{FirstOffset: r.FirstOffset, LastOffset: r.LastOffset, AcknowledgeTypes: []int8{int8(status)}})
	}
	return batches, accepted
}

func (c shareConsumer) acknowledge(ctx context.Context, leader *kgo.Broker, at leadership, batches []acknowledgement) error {
	if len(batches) == 0 {
		return nil
	}
	request := kmsg.NewPtrShareAcknowledgeRequest()
	request.GroupID, request.MemberID, request.ShareSessionEpoch = new(shareGroupName), &c.member, 1
	request.Topics = []kmsg.ShareAcknowledgeRequestTopic{{
		TopicID:    at.topicID,
		Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{Partition: at.partition.Index, AcknowledgementBatches: batches}},
	}}
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

// drainShareGroup consumes until the group's start offset in each partition has reached its end, and records that.
func (a *actor) drainShareGroup(ctx context.Context, client *kgo.Client, ends map[history.Partition]int64) error {
	c := shareConsumer{a, client, a.newMemberID()}
	for _, p := range a.load.partitionsOf(among(shared, a.load.topics)...) {
		start, err := shareStartOffset(ctx, client, p)
		for ; err != nil || start < ends[p]; start, err = shareStartOffset(ctx, client, p) {
			if err = errors.Join(err, c.consume(ctx, kmsg.MetadataRequestTopic{Topic: &p.Topic}, p.Index)); !pause(ctx, pollInterval) {
				return errors.Join(fmt.Errorf("the share group stays at %d of %s, which ends at %d", start, p, ends[p]), err)
			}
		}
		a.record(history.Event{Kind: history.FinalOffset, Group: shareGroupName, Partition: p, Offset: start})
	}
	return nil
}

func shareStartOffset(ctx context.Context, client *kgo.Client, p history.Partition) (int64, error) {
	request := kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{
		GroupID: shareGroupName, Topics: []kmsg.DescribeShareGroupOffsetsRequestGroupTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}},
	}}}
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.Groups[0].ErrorCode)
	}
	if err != nil {
		return -1, err
	}
	answer := response.Groups[0].Topics[0].Partitions[0]
	return answer.StartOffset, kerr.ErrorForCode(answer.ErrorCode)
}
