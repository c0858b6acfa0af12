package topics

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/partitions"
)

// Sizes is the room that a topic takes on the brokers' disks.
type Sizes struct {
	Bytes       *int64 `json:"bytes" doc:"One replica of each partition. Records that are only in an object store do not count."`
	StoredBytes *int64 `json:"stored_bytes" doc:"All replicas."`
}

// Topic is a topic with its health and its size.
type Topic struct {
	Summary
	Sizes
	State  partitions.State  `json:"state" enum:"offline,unknown,under-min-isr,under-replicated,reassigning,not-preferred,healthy" doc:"The most serious state of a partition."`
	Counts partitions.Counts `json:"counts"`
	// Records is set by CountRecords, and CleanupPolicy by AddCleanupPolicies.
	Records       *int64   `json:"records" doc:"The offsets between the start and the end of each partition. With compaction or transactions there are fewer records."`
	CleanupPolicy *string  `json:"cleanup_policy" doc:"Null if the caller may not read the topic's settings."`
	Rights        []string `json:"rights" doc:"The operations that the ACLs allow the caller on the topic."`

	partitions []Partition
	readable   bool
}

// Partition is a partition with its state and its offsets.
type Partition struct {
	partitions.Partition
	StartOffset *int64 `json:"start_offset"`
	EndOffset   *int64 `json:"end_offset" doc:"The high watermark."`
	Records     *int64 `json:"records" doc:"The end offset less the start offset."`
}

// Partitions returns the topic's partitions in order. They have offsets once CountRecords has run.
func (t Topic) Partitions() []Partition { return t.partitions }

// List returns the topics that the caller may describe, by name. Its warning says why states or sizes are unknown.
func List(ctx context.Context, c *operations.Cluster, withInternal bool) (topics []Topic, warning, err error) {
	listing := startListing(ctx, c)
	details, err := c.TopicDetails(ctx)
	if err != nil {
		return nil, nil, err
	}
	replication, err := c.Replication(ctx, details)
	if err != nil {
		return nil, nil, err
	}
	listed, err := listing()
	if err != nil {
		return nil, nil, err
	}
	for _, detail := range details.Sorted() {
		if withInternal || !detail.IsInternal {
			topics = append(topics, topicOf(Found{Summary: summarize(detail, replication), Detail: detail}, listed))
		}
	}
	return topics, warningFor(listed, topics...), nil
}

// Describe is List for one topic.
func Describe(ctx context.Context, c *operations.Cluster, name string) (topic Topic, warning, err error) {
	listing := startListing(ctx, c, name)
	found, err := Find(ctx, c, name)
	if err != nil {
		return topic, nil, err
	}
	listed, err := listing()
	topic = topicOf(found, listed)
	return topic, warningFor(listed, topic), err
}

func warningFor(listed partitions.Listing, topics ...Topic) error {
	shown := make([][]partitions.Partition, len(topics))
	var unlisted error
	for i, topic := range topics {
		if shown[i] = listed.ByTopic[topic.Name]; len(shown[i]) == 0 {
			unlisted = fmt.Errorf("topic %q is being created or deleted, so its state and its size are unknown", topic.Name)
		}
	}
	return cmp.Or(listed.WarningFor(shown...), unlisted)
}

// startListing lists partitions in the background, and returns a function that waits for the result.
func startListing(ctx context.Context, c *operations.Cluster, topics ...string) func() (partitions.Listing, error) {
	wait := sync.OnceValues(func() (partitions.Listing, error) { return partitions.List(ctx, c, topics...) })
	go func() { _, _ = wait() }()
	return wait
}

func topicOf(found Found, listed partitions.Listing) Topic {
	t := Topic{Summary: found.Summary, readable: found.May(kmsg.ACLOperationDescribeConfigs)}
	for _, operation := range found.Detail.AuthorizedOperations {
		t.Rights = append(t.Rights, operations.EnumName(operation))
	}
	own := listed.ByTopic[t.Name]
	if len(own) == 0 { // The topic was created or deleted between the two requests.
		t.State, t.Counts.Unknown = partitions.Unknown, t.PartitionCount
		return t
	}
	summary := partitions.Summarize(own)
	t.State, t.Counts, t.Sizes = summary.State, summary.Counts, Sizes{summary.Bytes, summary.StoredBytes}
	t.partitions = make([]Partition, len(own))
	for i, p := range own {
		t.partitions[i].Partition = p
	}
	return t
}

// offsetsWait bounds the wait for a leader that has stopped answering since its partitions were listed.
const offsetsWait = 3 * time.Second

// CountRecords fills in the records of topics, and the offsets of their partitions, where a leader answers.
// Its error is a warning.
func CountRecords(ctx context.Context, c *operations.Cluster, topics []Topic) error {
	var led []admin.LedPartition
	for _, topic := range topics {
		for _, p := range topic.partitions {
			if p.LeaderAnswers() {
				led = append(led, admin.LedPartition{Topic: p.Topic, Index: p.Index, Leader: *p.Leader})
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, offsetsWait)
	defer cancel()
	logs, err := c.Ikada.BoundsOf(ctx, led)
	for i, topic := range topics {
		total, counted := int64(0), 0
		for j := range topic.partitions {
			p := &topic.partitions[j]
			if !p.LeaderAnswers() {
				continue
			}
			if log := &logs[0]; log.Err == nil {
				p.StartOffset, p.EndOffset, p.Records = &log.Start, &log.End, new(log.End-log.Start)
				total, counted = total+*p.Records, counted+1
			}
			logs = logs[1:]
		}
		if counted == topic.PartitionCount {
			topics[i].Records = &total
		}
	}
	if err != nil {
		return fmt.Errorf("some offsets are unknown: %w", err)
	}
	return nil
}

// AddCleanupPolicies fills in the cleanup policies of topics. It asks only for those that the caller may read, so that no
// denial is recorded. Its error is a warning.
func AddCleanupPolicies(ctx context.Context, c *operations.Cluster, topics []Topic) error {
	var names []string
	for _, topic := range topics {
		if topic.readable {
			names = append(names, topic.Name)
		}
	}
	policies, err := cleanupPolicies(ctx, c, names...)
	for i, topic := range topics {
		topics[i].CleanupPolicy = policies[topic.Name]
	}
	if err != nil {
		return fmt.Errorf("some cleanup policies are unknown: %w", err)
	}
	return nil
}

func cleanupPolicies(ctx context.Context, c *operations.Cluster, topics ...string) (map[string]*string, error) {
	policies, request := map[string]*string{}, kmsg.NewPtrDescribeConfigsRequest()
	if len(topics) == 0 {
		return policies, nil
	}
	for _, name := range topics {
		request.Resources = append(request.Resources,
			kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name, ConfigNames: []string{"cleanup.policy"}})
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return policies, err
	}
	for _, result := range response.Resources {
		if err = cmp.Or(err, operations.ResponseError(result.ErrorCode, result.ErrorMessage)); len(result.Configs) == 1 {
			policies[result.ResourceName] = result.Configs[0].Value
		}
	}
	return policies, err
}
