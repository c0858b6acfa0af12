package cluster_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestWithoutAQuorumPartitionsServeAndAdminRequestsSayWhy(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 4, Settings: map[string]string{"offsets.topic.replication.factor": "2"}})
	voters, others := awaitVoters(t, c)
	survivor := voters[2]
	events := createAt(t, c, "events", survivor, others[0])
	createAt(t, c, "__consumer_offsets", others[0], survivor)
	for _, b := range voters[:2] {
		require.NoError(t, b.Pause()) // so that neither can fence the other
	}
	for _, b := range voters[:2] {
		require.NoError(t, b.Kill())
	}
	why := fmt.Sprintf("a quorum of 2 of its 3 voters, and this broker cannot reach broker %d or broker %d", voters[0].ID, voters[1].ID)
	for _, b := range []*harness.Broker{survivor, others[0]} {
		awaitLog(t, b, why)
	}

	requireAdminRefuses(t, c, why)
	requireCommandsRefuse(t, survivor, why)
	requireCommandsClaimNoHealth(t, survivor, voters[0])

	// Every client is new: none has a producer ID, metadata or a group from before.
	events.reconnect().write(0, 20)
	events.requireHolds(20)
	member := events.join(make(positions, 1), kgo.Balancers(kgo.RangeBalancer()))
	events.awaitCommitted(20)
	require.NoError(t, member.leave())

	require.NoError(t, voters[0].Start(t.Context()))
	commandLine{t, c}.run("topic", "create", "later")
	events.write(20, 30)
	events.requireHolds(30)
}

// requireAdminRefuses requires each admin request to fail with the reason why. The requests' timeouts are
// longer than the test's, so a request that only waited would fail the test.
func requireAdminRefuses(t *testing.T, c *harness.Cluster, why string) {
	client := newClient(t, c)
	admin, ctx := kadm.NewClient(client), testContext(t)
	admin.SetTimeoutMillis(int32(2 * testTimeout.Milliseconds()))
	refused := func(request string, err, refusal error, message string) {
		t.Helper()
		assert.ErrorIs(t, errors.Join(err, refusal), kerr.RequestTimedOut, request)
		assert.Contains(t, fmt.Sprint(err, message), why, request)
	}
	created, err := admin.CreateTopics(ctx, 1, 1, nil, "new")
	refused("CreateTopics", err, created["new"].Err, created["new"].ErrMessage)
	deleted, err := admin.DeleteTopics(ctx, "events")
	refused("DeleteTopics", err, deleted["events"].Err, deleted["events"].ErrMessage)
	grown, err := admin.UpdatePartitions(ctx, 2, "events")
	refused("CreatePartitions", err, grown["events"].Err, grown["events"].ErrMessage)
	altered, err := admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, "events")
	require.NoError(t, err)
	refused("IncrementalAlterConfigs", err, altered[0].Err, altered[0].ErrMessage)
	moved, err := admin.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"events": {0: {1}}})
	refused("AlterPartitionReassignments", err, moved["events"][0].Err, moved["events"][0].ErrMessage)
	elect := kmsg.ElectLeadersRequest{ // kadm would drop the message.
		Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "events", Partitions: []int32{0}}}, TimeoutMillis: int32(2 * testTimeout.Milliseconds()),
	}
	elected, err := elect.RequestWith(ctx, client)
	require.NoError(t, err)
	partition := elected.Topics[0].Partitions[0]
	refused("ElectLeaders", nil, kerr.ErrorForCode(partition.ErrorCode), *partition.ErrorMessage)
}

func requireCommandsClaimNoHealth(t *testing.T, survivor, dead *harness.Broker) {
	row := fmt.Sprintf(`\n%d +\S+ +- +not-answering +voter +0 +0 +unknown\n`, dead.ID)
	for command, want := range map[string]string{
		"broker list":            row,
		"cluster status":         `(?s) false +- +2 +2 +0\? +0\? +0\?\n.*` + row + `.* do not answer, so this is what broker \d last knew`,
		"cluster status -o json": `(?s)"last_known": true.*"unknown": 2.*"healthy": false.*"state": "not-answering"`,
	} {
		output, err := ikadaCommand(t, append(strings.Fields(command), "-b", survivor.Addr)...).CombinedOutput()
		assert.NoError(t, err, command)
		assert.Regexp(t, want, string(output), command)
	}
}

func requireCommandsRefuse(t *testing.T, b *harness.Broker, why string) {
	run := func(command string) (string, error) {
		output, err := ikadaCommand(t, append(strings.Fields(command), "-b", b.Addr, "--timeout", "1h")...).CombinedOutput()
		return string(output), err
	}
	for _, command := range []string{
		"topic create new", "topic delete events", "topic alter events --partitions 2", "topic config events retention.ms=1",
		"elect", "cluster rebalance", fmt.Sprint("broker decommission ", b.ID), "meta backup " + t.TempDir() + "/backup",
	} {
		output, err := run(command)
		assert.Error(t, err, command)
		assert.Contains(t, output, why, command)
	}
	for _, command := range []string{"topic list", "topic describe events", "cluster status"} {
		output, err := run(command)
		assert.NoError(t, err, "%s: %s", command, output)
	}
}
