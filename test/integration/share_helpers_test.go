package integration_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

// These are the types of acknowledgement.
const ackGap, ackAccept, ackRelease, ackReject, ackRenew int8 = 0, 1, 2, 3, 4

// queue is a topic and a share group of the same name.
type queue struct {
	*cluster
	name  string
	id    [16]byte
	admin *kadm.Client
}

// newQueue creates the topic with the given settings. The group exists only once it is reset or joined.
func (c *cluster) newQueue(name string, partitions int32, overrides ...string) *queue {
	return &queue{cluster: c, name: name, id: c.createTopic(name, partitions, overrides...).ID, admin: kadm.NewClient(c.client(freshMetadata))}
}

// ask sends a request to the broker that franz-go chooses, until it gets no error.
func (q *queue) ask(request kmsg.Request) (response kmsg.Response) {
	q.t.Helper()
	client := q.client(freshMetadata)
	defer client.Close()
	eventually.True(q.t, kmsg.NameForKey(request.Key())+" succeeds", func() bool {
		var err error
		response, err = client.Request(testContext(q.t), request)
		return err == nil && len(testrequest.ErrorCodes(response)) == 0
	})
	return response
}

// configure changes the group's settings, which are given as key=value.
func (q *queue) configure(settings ...string) *queue {
	q.t.Helper()
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: q.name}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	q.ask(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}})
	return q
}

func (q *queue) resetRequest(offset int64) *kmsg.AlterShareGroupOffsetsRequest {
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: q.name, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: q.name, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}}},
	}}
}

// reset sets the start offset of partition 0. The group can then be fetched from without being joined.
func (q *queue) reset(offset int64) *queue {
	q.t.Helper()
	q.ask(q.resetRequest(offset))
	return q
}

// heartbeat joins the group with the epoch 0, and leaves it with -1.
func (q *queue) heartbeat(epoch int32) *queue {
	q.t.Helper()
	q.ask(&kmsg.ShareGroupHeartbeatRequest{GroupID: q.name, MemberID: "joiner", MemberEpoch: epoch, SubscribedTopicNames: []string{q.name}})
	return q
}

// progress describes each partition that has state.
func (q *queue) progress() string {
	q.t.Helper()
	request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: q.name}}}
	var described []string
	for _, topic := range q.ask(request).(*kmsg.DescribeShareGroupOffsetsResponse).Groups[0].Topics {
		for _, p := range topic.Partitions {
			described = append(described, fmt.Sprintf("start %d lag %d", p.StartOffset, p.Lag))
		}
	}
	return strings.Join(described, ", ")
}

func (q *queue) awaitProgress(want string) {
	q.t.Helper()
	eventually.True(q.t, "the group is at "+want, func() bool { return q.progress() == want })
}

// fill writes batches of the given sizes to partition 0 on broker 1.
func (q *queue) fill(sizes ...int) *queue {
	q.t.Helper()
	conn := q.dial(1)
	for _, size := range sizes {
		conn.mustProduce(q.name, 0, batchOf(strings.Split(strings.Repeat("x", size), "")...))
	}
	return q
}

// shareMember drives a share session on one partition of broker 1 with raw requests.
type shareMember struct {
	*rawConn
	queue     *queue
	id        string
	partition int32
	epoch     int32
}

func (q *queue) member(id string) *shareMember {
	return &shareMember{rawConn: q.dial(1), queue: q, id: id}
}

func (m *shareMember) nextEpoch() int32 {
	m.epoch++
	return m.epoch - 1
}

// fetchRequest asks for exactly so many records, without waiting.
func (m *shareMember) fetchRequest(records int32) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{
		Version: 2, GroupID: &m.queue.name, MemberID: &m.id, ShareSessionEpoch: m.nextEpoch(),
		MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: records, ShareAcquireMode: 1,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: m.queue.id, Partitions: []kmsg.ShareFetchRequestTopicPartition{{Partition: m.partition}}}},
	}
}

// acquired reads the reply to a fetch. It describes each range as first-last#deliveries, or names the error.
func (m *shareMember) acquired(request *kmsg.ShareFetchRequest) string {
	m.t.Helper()
	response := receive[*kmsg.ShareFetchResponse](m.rawConn, request)
	if codes := testrequest.ErrorCodes(response); len(codes) > 0 {
		return kerr.TypedErrorForCode(codes[0]).Message
	}
	var ranges []string
	for _, topic := range response.Topics {
		for _, r := range topic.Partitions[0].AcquiredRecords {
			ranges = append(ranges, fmt.Sprintf("%d-%d#%d", r.FirstOffset, r.LastOffset, r.DeliveryCount))
		}
	}
	return strings.Join(ranges, " ")
}

func (m *shareMember) requireFetch(records int32, want string) {
	m.t.Helper()
	request := m.fetchRequest(records)
	m.send(request)
	require.Equal(m.t, want, m.acquired(request))
}

// startWaiting sends a fetch that waits for longer than any test. The returned function checks its result.
func (m *shareMember) startWaiting(records, minBytes int32) (requireAcquired func(want string)) {
	request := m.fetchRequest(records)
	request.MinBytes, request.MaxWaitMillis = minBytes, int32((10 * time.Minute).Milliseconds())
	m.send(request)
	return func(want string) {
		m.t.Helper()
		require.Equal(m.t, want, m.acquired(request))
	}
}

// tryAck acknowledges offsets with one type, or with one for each, and returns the error code.
func (m *shareMember) tryAck(first, last int64, types ...int8) int16 {
	m.t.Helper()
	batches := []kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}}
	response := call[*kmsg.ShareAcknowledgeResponse](m.rawConn, &kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: &m.queue.name, MemberID: &m.id, ShareSessionEpoch: m.nextEpoch(), IsRenewAck: types[0] == ackRenew,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: m.queue.id, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{Partition: m.partition, AcknowledgementBatches: batches}},
		}},
	})
	return append(testrequest.ErrorCodes(response), 0)[0]
}

func (m *shareMember) ack(first, last int64, types ...int8) {
	m.t.Helper()
	requireCode(m.t, nil, m.tryAck(first, last, types...))
}
