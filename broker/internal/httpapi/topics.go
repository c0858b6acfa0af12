package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/cluster"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

const topicsTag = "Topics"

// TopicPath is the topic that a route's path names. It is exported so that huma sees it when it is embedded.
type TopicPath struct {
	Topic string `path:"topic" maxLength:"249"`
}

// topicRequest is a request about one topic that has a body.
type topicRequest[Body any] struct {
	TopicPath
	Body Body
}

func (s *server) addTopicRoutes() {
	handle(s, route{method: http.MethodGet, path: "/topics", id: "listTopics", tag: topicsTag, summary: "List topics"}, listTopics)
	handle(s, route{method: http.MethodPost, path: "/topics", id: "createTopic", tag: topicsTag, summary: "Create a topic", status: http.StatusCreated}, createTopic)
	handle(s, route{method: http.MethodGet, path: "/topics/{topic}", id: "getTopic", tag: topicsTag, summary: "Show a topic"}, getTopic)
	handle(s, route{method: http.MethodDelete, path: "/topics/{topic}", id: "deleteTopic", tag: topicsTag, summary: "Delete a topic and its records"}, deleteTopic)
	handle(s, route{
		method: http.MethodGet, path: "/topics/{topic}/partitions", id: "listTopicPartitions", tag: topicsTag, summary: "List a topic's partitions",
	}, listTopicPartitions)
	handle(s, route{
		method: http.MethodPut, path: "/topics/{topic}/partition-count", id: "addPartitions", tag: topicsTag, summary: "Add partitions to a topic",
		description: "Partitions cannot be taken away. Afterwards a key may go to another partition than the one that has its earlier records.",
	}, addPartitions)
	handle(s, route{
		method: http.MethodPost, path: "/topics/{topic}/replication-factor/preview", id: "previewReplicationFactor", tag: topicsTag, preview: true,
		summary: "Show the reassignments that another replication factor needs",
	}, changeReplicationFactor(true))
	handle(s, route{
		method: http.MethodPut, path: "/topics/{topic}/replication-factor", id: "setReplicationFactor", tag: topicsTag,
		summary: "Change a topic's replication factor", description: "It answers once the reassignments have started.",
	}, changeReplicationFactor(false))
	handle(s, route{
		method: http.MethodPost, path: "/topics/{topic}/trim/preview", id: "previewTrim", tag: topicsTag, preview: true, summary: "Count the records that a trim deletes",
	}, trimTopic(true))
	handle(s, route{
		method: http.MethodPost, path: "/topics/{topic}/trim", id: "trimTopic", tag: topicsTag, summary: "Delete a topic's oldest records",
		description: "A time without a zone is in UTC. A topic that is only compacted, a mirror and an internal topic cannot be trimmed.",
	}, trimTopic(false))
	s.addTopicSettingsRoutes()
}

var topicOrders = orders[topics.Topic]{
	"name":               by(func(t topics.Topic) string { return t.Name }),
	"partition_count":    by(func(t topics.Topic) int { return t.PartitionCount }),
	"replication_factor": by(func(t topics.Topic) int { return t.ReplicationFactor }),
	"state":              by(func(t topics.Topic) int { return -t.State.Severity() }),
	"bytes":              byKnown(func(t topics.Topic) *int64 { return t.Bytes }),
	"stored_bytes":       byKnown(func(t topics.Topic) *int64 { return t.StoredBytes }),
	"records":            byKnown(func(t topics.Topic) *int64 { return t.Records }),
}

type listTopicsRequest struct {
	ListQuery
	Internal bool `query:"internal" doc:"Includes the internal topics, such as __consumer_offsets."`
}

// listTopics asks for offsets and settings only of the topics that it returns, unless it must sort by them.
func listTopics(ctx context.Context, c *operations.Cluster, in *listTopicsRequest) (list[topics.Topic], error) {
	all, warning, err := topics.List(ctx, c, in.Internal)
	if err != nil {
		return list[topics.Topic]{}, err
	}
	var uncounted error
	countFirst := strings.Contains(in.Sort, "records")
	if countFirst {
		uncounted = topics.CountRecords(ctx, c, all)
	}
	result, err := listOf(in.ListQuery, all, func(t topics.Topic) string { return t.Name }, topicOrders)
	if !countFirst {
		uncounted = topics.CountRecords(ctx, c, result.Items)
	}
	result.Warnings = sentences(warning, uncounted, topics.AddCleanupPolicies(ctx, c, result.Items))
	return result, err
}

type describedTopic struct {
	topics.Topic
	Warnings []string `json:"warnings" doc:"What the broker could not find out."`
}

func getTopic(ctx context.Context, c *operations.Cluster, in *TopicPath) (describedTopic, error) {
	topic, warning, err := topics.Describe(ctx, c, in.Topic)
	if err != nil {
		return describedTopic{}, err
	}
	one := []topics.Topic{topic}
	warnings := sentences(warning, topics.CountRecords(ctx, c, one), topics.AddCleanupPolicies(ctx, c, one))
	return describedTopic{one[0], warnings}, nil
}

var topicPartitionOrders = orders[topics.Partition]{
	"partition":    by(func(p topics.Partition) int32 { return p.Index }),
	"state":        by(func(p topics.Partition) int { return -p.State.Severity() }),
	"leader":       byKnown(func(p topics.Partition) *int32 { return p.Leader }),
	"bytes":        byKnown(func(p topics.Partition) *int64 { return p.Bytes }),
	"start_offset": byKnown(func(p topics.Partition) *int64 { return p.StartOffset }),
	"end_offset":   byKnown(func(p topics.Partition) *int64 { return p.EndOffset }),
	"records":      byKnown(func(p topics.Partition) *int64 { return p.Records }),
}

type topicPartitionsRequest struct {
	TopicPath
	ListQuery
}

// topicPartitions is a list that also has its topic, which costs nothing more to tell.
type topicPartitions struct {
	Topic    topics.Topic       `json:"topic"`
	Items    []topics.Partition `json:"items"`
	Total    int                `json:"total" doc:"How many items match, before skip and limit."`
	Warnings []string           `json:"warnings" doc:"What the broker could not find out."`
}

func listTopicPartitions(ctx context.Context, c *operations.Cluster, in *topicPartitionsRequest) (topicPartitions, error) {
	described, err := getTopic(ctx, c, &in.TopicPath)
	if err != nil {
		return topicPartitions{}, err
	}
	page, err := listOf(in.ListQuery, described.Partitions(), func(p topics.Partition) string { return strconv.Itoa(int(p.Index)) }, topicPartitionOrders)
	return topicPartitions{described.Topic, page.Items, page.Total, described.Warnings}, err
}

type newTopic struct {
	Name              string            `json:"name"`
	Partitions        int32             `json:"partition_count,omitempty" minimum:"1" maximum:"2147483647" doc:"Without it, the cluster's default."`
	ReplicationFactor int16             `json:"replication_factor,omitempty" minimum:"1" maximum:"32767" doc:"Without it, the cluster's default."`
	Settings          map[string]string `json:"settings,omitempty" doc:"Overrides by name. A value may be in human units, such as 7 d, 1 GiB or forever."`
}

type createdTopic struct {
	Name              string `json:"name"`
	ID                string `json:"id"`
	PartitionCount    *int   `json:"partition_count" doc:"Null if the caller may not read the topic's settings, as is replication_factor."`
	ReplicationFactor *int   `json:"replication_factor"`
}

func createTopic(ctx context.Context, c *operations.Cluster, in *struct{ Body newTopic }) (createdTopic, error) {
	created, err := topics.Create(ctx, c, topics.CreateRequest{
		Name: in.Body.Name, Settings: in.Body.Settings,
		Partitions: cmp.Or(in.Body.Partitions, topics.ClusterDefault), ReplicationFactor: cmp.Or(in.Body.ReplicationFactor, topics.ClusterDefault),
	})
	result := createdTopic{Name: created.Name, ID: created.ID}
	if created.PartitionCount > 0 {
		result.PartitionCount, result.ReplicationFactor = &created.PartitionCount, &created.ReplicationFactor
	}
	return result, err
}

type deleteTopicRequest struct {
	TopicPath
	ID       string `query:"id" doc:"If it is given, the topic must have this ID, so that a newer topic of the same name is safe."`
	Internal bool   `query:"internal" doc:"Allows an internal topic, such as __consumer_offsets with the offsets of every group."`
}

func deleteTopic(ctx context.Context, c *operations.Cluster, in *deleteTopicRequest) (topics.Summary, error) {
	topic, err := topics.Find(ctx, c, in.Topic)
	if err = cmp.Or(err, topic.RequireID(in.ID)); err != nil {
		return topics.Summary{}, err
	}
	if _, err = topics.Delete(ctx, c, in.Internal, topic); errors.Is(err, topics.ErrInternal) {
		err = fmt.Errorf("%w; add internal=true if that is to be lost", err)
	}
	return topic.Summary, err
}

type partitionCount struct {
	Partitions int32 `json:"partition_count" minimum:"1" maximum:"2147483647" doc:"How many the topic is to have in all."`
}

func addPartitions(ctx context.Context, c *operations.Cluster, in *topicRequest[partitionCount]) (topics.Summary, error) {
	topic, err := topics.Find(ctx, c, in.Topic)
	if err != nil {
		return topics.Summary{}, err
	}
	return topics.AddPartitions(ctx, c, topic, in.Body.Partitions, false)
}

type replicationFactor struct {
	ReplicationFactor int `json:"replication_factor" minimum:"1" maximum:"32767"`
	Throttled
}

func changeReplicationFactor(preview bool) func(context.Context, *operations.Cluster, *topicRequest[replicationFactor]) (cluster.Plan, error) {
	return func(ctx context.Context, c *operations.Cluster, in *topicRequest[replicationFactor]) (cluster.Plan, error) {
		throttle, err := in.Body.Throttle.orDefault()
		if err != nil {
			return cluster.Plan{}, err
		}
		plan, err := cluster.PlanFor(ctx, c, admin.PlanRequest{Topic: in.Topic, ReplicationFactor: in.Body.ReplicationFactor})
		if err != nil || preview {
			return plan, err
		}
		return plan, cluster.Start(ctx, c, plan.Reassignments(), throttle)
	}
}

func trimTopic(preview bool) func(context.Context, *operations.Cluster, *topicRequest[topics.TrimRequest]) (topics.Trimmed, error) {
	return func(ctx context.Context, c *operations.Cluster, in *topicRequest[topics.TrimRequest]) (topics.Trimmed, error) {
		return topics.Trim(ctx, c, in.Topic, in.Body, time.Now().UTC(), preview)
	}
}
