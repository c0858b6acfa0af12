package integration_test

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// adminClient administers a cluster through Kafka's APIs and Ikada's own admin API.
type adminClient struct {
	*cluster
	raw   *kgo.Client
	kafka *kadm.Client
	ikada *admin.Client
}

func (c *cluster) adminClient() adminClient {
	raw := c.client(admin.ClientOptions()...)
	return adminClient{c, raw, kadm.NewClient(raw), admin.NewClient(raw)}
}

func (o adminClient) status() admin.Status {
	o.t.Helper()
	status, err := o.ikada.Status(testContext(o.t))
	require.NoError(o.t, err)
	return status
}

func (o adminClient) awaitStatus(what string, holds func(admin.Status) bool) {
	o.t.Helper()
	var last admin.Status
	defer func() {
		if o.t.Failed() {
			o.t.Logf("the last status: %+v", last)
		}
	}()
	eventually.True(o.t, what, func() bool { last = o.status(); return holds(last) })
}

func (o adminClient) awaitNoReassignments() {
	o.t.Helper()
	o.awaitStatus("no partition is being reassigned or under-replicated", func(s admin.Status) bool { return len(s.Reassigning)+s.UnderReplicated == 0 })
}

// createOn creates a topic with a partition for each list of replicas.
func (o adminClient) createOn(name string, assignment ...[]int32) {
	o.t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for index, replicas := range assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(index), Replicas: replicas})
	}
	response, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 30_000}).RequestWith(testContext(o.t), o.raw)
	require.NoError(o.t, err)
	require.Zero(o.t, response.Topics[0].ErrorCode)
}

// reassign reassigns partition 0. With no replicas, it cancels the reassignment.
func (o adminClient) reassign(topic string, replicas ...int32) error {
	o.t.Helper()
	results, err := o.kafka.AlterPartitionAssignments(testContext(o.t), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(o.t, err)
	return results[topic][0].Err
}

func (o adminClient) partitions(topic string) []kmsg.MetadataResponseTopicPartition {
	o.t.Helper()
	response, err := metadataRequest(12, topic).RequestWith(testContext(o.t), o.raw)
	require.NoError(o.t, err)
	return response.Topics[0].Partitions
}

// awaitPartition waits for partition 0. It asks the leader too, whose metadata may be behind another broker's.
func (o adminClient) awaitPartition(topic string, leader int32, replicas ...int32) {
	o.t.Helper()
	inPlace := func(p kmsg.MetadataResponseTopicPartition) bool {
		return p.Leader == leader && slices.Equal(p.Replicas, replicas)
	}
	eventually.True(o.t, "the partition is in place", func() bool { return inPlace(o.partitions(topic)[0]) })
	if leader >= 0 {
		conn := o.dial(leader)
		eventually.True(o.t, "the leader knows", func() bool { return inPlace(conn.topic(topic).Partitions[0]) })
	}
}

// configChanges turns "key=value" into a change that sets the key, and "key" into one that deletes it.
func configChanges(settings ...string) (configs []kadm.AlterConfig) {
	for _, setting := range settings {
		config := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: setting}
		if key, value, set := strings.Cut(setting, "="); set {
			config = kadm.AlterConfig{Name: key, Value: &value}
		}
		configs = append(configs, config)
	}
	return configs
}

func (o adminClient) altered(results kadm.AlterConfigsResponses, err error) error {
	o.t.Helper()
	require.NoError(o.t, err)
	return results[0].Err
}

func (o adminClient) alterTopic(topic string, settings ...string) {
	o.t.Helper()
	require.NoError(o.t, o.altered(o.kafka.AlterTopicConfigs(testContext(o.t), configChanges(settings...), topic)))
}

// alterBrokers changes a setting of the given brokers, or the cluster-wide default if there are none.
func (o adminClient) alterBrokers(setting string, ids ...int32) error {
	o.t.Helper()
	return o.altered(o.kafka.AlterBrokerConfigs(testContext(o.t), configChanges(setting), ids...))
}

// fill writes batches of 100 KB to partition 0.
func (c *cluster) fill(topic string, batches int) {
	c.t.Helper()
	client := c.client(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	for range batches {
		require.NoError(c.t, client.ProduceSync(testContext(c.t), &kgo.Record{Topic: topic, Value: bytes.Repeat([]byte{1}, 100_000)}).FirstErr())
	}
}

// keepProducing writes numbered records with acks=all in the background, to a topic that already has earlier
// records. The function that it returns stops the producer and checks that each record is stored once.
func (c *cluster) keepProducing(topic string, earlier int) (check func()) {
	client, done, count := c.client(kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.RoundRobinPartitioner())), make(chan struct{}), 0
	var producer sync.WaitGroup
	producer.Go(func() {
		for stopped := false; !stopped; count++ {
			if !assert.NoError(c.t, client.ProduceSync(testContext(c.t), &kgo.Record{Topic: topic, Key: []byte(strconv.Itoa(count))}).FirstErr()) {
				return
			}
			select {
			case <-done:
				stopped = true
			case <-time.After(2 * time.Millisecond):
			}
		}
	})
	stop := sync.OnceFunc(func() { close(done); producer.Wait() })
	c.t.Cleanup(stop)
	return func() {
		c.t.Helper()
		stop()
		seen := map[string]bool{}
		for _, record := range c.consume(topic, earlier+count) {
			if record.Key != nil {
				seen[string(record.Key)] = true
			}
		}
		require.Len(c.t, seen, count, "each record is there once")
	}
}

// growingCluster prepares n brokers, and starts only the first. The others join it when they start.
func growingCluster(t *testing.T, n int32, settings ...string) *cluster {
	c := prepareCluster(t, n, settings...)
	for _, own := range c.settings {
		own["cluster.join"] = c.settings[1]["cluster.listen"]
	}
	c.settings[1]["cluster.join"] = ""
	c.start(1)
	return c
}

func (c *cluster) awaitNoFiles(id int32, topic string) {
	c.t.Helper()
	eventually.True(c.t, "the files are deleted", func() bool { return len(c.partitionDirs(id, topic+"-*")) == 0 })
}
