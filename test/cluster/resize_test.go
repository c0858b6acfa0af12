package cluster_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestGrowingAndShrinkingLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1, Settings: map[string]string{
		"offsets.topic.num.partitions": "5", "transaction.state.log.num.partitions": "5",
	}})
	events := createTopic(t, c, "events", 5)
	traffic := events.startTraffic()
	ledger := newCoordinatorState(events)
	cli := commandLine{t, c}

	t.Log("growing to five brokers")
	for range 4 {
		_, err := c.Add()
		require.NoError(t, err)
	}
	require.NoError(t, c.Start(t.Context()))
	awaitThreeReplicas(t, events.admin)
	cli.run("cluster", "rebalance", "--execute")
	for _, b := range cli.status().Brokers {
		assert.Equal(t, 9, b.Replicas, "broker %d has a fifth of three replicas of 15 partitions", b.ID)
	}
	traffic.awaitProgress()
	ledger.advance()

	for _, id := range []int32{1, 3} {
		t.Logf("decommissioning broker %d", id)
		cli.run("broker", "decommission", fmt.Sprint(id))
		code, err := c.Broker(id).WaitExit(testContext(t))
		require.NoError(t, err)
		assert.Zero(t, code)
		traffic.awaitProgress()
		ledger.advance()
	}

	awaitThreeReplicas(t, events.admin)
	assert.Equal(t, []brokerStatus{{2, true, 15}, {4, true, 15}, {5, true, 15}}, cli.status().Brokers)
	close(traffic.stopWriting)
	traffic.writing.Wait()
	traffic.await(traffic.sent.Load())
	events.requireHolds(traffic.sent.Load())
	for partition := range events.partitions {
		eventually(t, func(context.Context) error { return compareStayers(events, partition) })
	}
	assert.NoError(t, context.Cause(traffic.ctx))
}

// compareStayers checks that the brokers which still run store the same bytes.
func compareStayers(tp *topic, partition int32) error {
	copies := map[string]bool{}
	for _, b := range tp.cluster.Brokers() {
		if b.Running() {
			stored, err := readSegments(b.PartitionDir(tp.name, partition))
			if err != nil {
				return err
			}
			copies[string(stored)] = true
		}
	}
	if len(copies) != 1 || copies[""] {
		return fmt.Errorf("partition %d is empty, or its replicas are of %d kinds", partition, len(copies))
	}
	return nil
}

// commandLine runs the ikada program against a cluster.
type commandLine struct {
	t       *testing.T
	cluster *harness.Cluster
}

func (cli commandLine) run(args ...string) []byte {
	cli.t.Helper()
	stdout, err := cli.try(args...)
	require.NoError(cli.t, err)
	return stdout
}

func (cli commandLine) try(args ...string) ([]byte, error) {
	binary, err := harness.IkadaBinary()
	require.NoError(cli.t, err)
	command := harness.Command(testContext(cli.t), binary, append(args, "-b", cli.cluster.Bootstrap(), "-o", "json")...)
	var stderr strings.Builder
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("ikada %v: %w: %s", args, err, &stderr)
	}
	return stdout, err
}

type brokerStatus struct {
	ID       int32
	Voter    bool
	Replicas int `json:"replica_count"`
}

func (cli commandLine) status() (status struct{ Brokers []brokerStatus }) {
	cli.t.Helper()
	require.NoError(cli.t, json.Unmarshal(cli.run("cluster", "status"), &status))
	return status
}

// awaitThreeReplicas waits until the events and both internal topics have three replicas, all in sync.
func awaitThreeReplicas(t *testing.T, admin *kadm.Client) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		topics, err := admin.ListTopicsWithInternal(ctx, "events", "__consumer_offsets", "__transaction_state")
		err = cmp.Or(err, topics.Error())
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.Replicas) != 3 || len(p.ISR) != 3 {
				err = fmt.Errorf("a partition lacks three replicas in sync: %+v", p)
			}
		})
		return err
	})
}

// A coordinatorState keeps something in both internal topics: a group's offset, and a producer's ID.
type coordinatorState struct {
	topic    *topic
	producer int64
	count    int64
}

func newCoordinatorState(topic *topic) *coordinatorState {
	topic.t.Helper()
	l := &coordinatorState{topic: topic, count: -1}
	l.advance()
	return l
}

// advance checks that both coordinators remember the last call, and gives them something new.
func (l *coordinatorState) advance() {
	t, name := l.topic.t, l.topic.name
	t.Helper()
	// An idle client keeps dialling the coordinator that it knew, even one that has left.
	client := newClient(t, l.topic.cluster, kgo.TransactionalID("ledger"))
	admin := kadm.NewClient(client)
	producer, _, err := client.ProducerID(testContext(t))
	require.NoError(t, err)
	if l.count >= 0 {
		require.Equal(t, l.producer, producer, "the transactional ID keeps its producer")
		committed, err := admin.FetchOffsets(testContext(t), "ledger")
		require.NoError(t, err)
		require.Equal(t, l.count, committed[name][0].At)
	}
	l.producer, l.count = producer, l.count+1
	require.NoError(t, admin.CommitAllOffsets(testContext(t), "ledger", kadm.Offsets{name: {0: {Topic: name, At: l.count, LeaderEpoch: -1}}}))
}
