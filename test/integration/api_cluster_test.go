package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
	"github.com/ikada-io/ikada/internal/operations/partitions"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func (a apiClient) clusterStatus() clusterops.Status {
	return decoded[clusterops.Status](a, "GET /cluster", "")
}

func (a apiClient) partitionList(query string) apiList[partitions.Partition] {
	return decoded[apiList[partitions.Partition]](a, "GET /partitions?"+query, "")
}

func (a apiClient) movesOf(topic string) []clusterops.Progress {
	return decoded[apiList[clusterops.Progress]](a, "GET /reassignments?filter="+topic, "").Items
}

// awaitVerdict waits until the JSON of the cluster's health contains a text.
func (a apiClient) awaitVerdict(text string) {
	a.c.t.Helper()
	eventually.True(a.c.t, "the verdict has "+text, func() bool { return strings.Contains(string(a.must("GET /cluster/health", "").Body), text) })
}

// awaitCounts waits for the status to have these counts, and checks that each leads to as many partitions.
func (a apiClient) awaitCounts(want partitions.Counts) {
	a.c.t.Helper()
	require.EventuallyWithT(a.c.t, func(t *assert.CollectT) {
		assert.Equal(t, want, a.clusterStatus().Counts)
		assert.Equal(t, want, decoded[struct{ Counts partitions.Counts }](a, "GET /partitions?limit=1", "").Counts)
		for state, count := range map[partitions.State]int{
			partitions.Offline: want.Offline, partitions.Unknown: want.Unknown, partitions.UnderMinISR: want.UnderMinISR,
			partitions.UnderReplicated: want.UnderReplicated, partitions.Reassigning: want.Reassigning, partitions.NotPreferred: want.NotPreferred,
		} {
			assert.Equal(t, count, a.partitionList("state="+string(state)).Total, state)
		}
	}, testTimeout, 50*time.Millisecond)
}

func replicaRoles(p partitions.Partition) (roles []string) {
	for _, r := range p.Replicas {
		roles = append(roles, fmt.Sprint(r.Broker, " ", r.Role))
	}
	return roles
}

func TestTheSurvivorOfTwoKilledBrokersSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	// Broker 1 is the only voter and is killed first, so that nothing can record either death.
	c := growingCluster(t, 3, "cluster.voters=1", "log.retention.ms=600000")
	c.start(2)
	c.start(3)
	o, api := c.adminClient(), c.api(3)
	o.createOn("orders", []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2})
	c.fill("orders", 1)
	api.awaitVerdict(`"healthy":true`)
	api.awaitCounts(partitions.Counts{})
	largest := api.partitionList("sort=-bytes&limit=1")
	require.Equal(t, 3, largest.Total)
	require.Greater(t, *largest.Items[0].Bytes, int64(100_000))
	broker := decoded[clusterops.BrokerDetails](api, "GET /brokers/2", "")
	require.Equal(t, []clusterops.Listener{{Name: "PLAINTEXT", Address: c.addr(2)}}, broker.Listeners)
	require.Equal(t, "online", broker.LogDirs[0].State)
	require.Greater(t, *broker.LogDirs[0].Bytes, int64(100_000))
	require.Contains(t, string(api.must("GET /brokers/2/settings?filter=log.retention.ms", "").Body), `"value":"600000","source":"static","human":"10 min"`)
	require.Regexp(t, `"human":"50 MiB/s".*"human":"unlimited"`, string(api.must("GET /brokers/2/settings", "").Body))
	require.Empty(t, decoded[clusterops.Traffic](api, "GET /cluster/traffic", "").Lacks)
	for _, path := range []string{"/brokers/9", "/brokers/9/traffic", "/brokers/9/settings"} {
		require.Contains(t, api.refused(http.StatusNotFound, "GET "+path, ""), "the cluster has 1, 2, 3")
	}
	require.Contains(t, api.refused(http.StatusNotFound, "GET /partitions?topic=order", ""), `did you mean "orders"`)

	c.kill(1)
	c.kill(2)
	api.awaitVerdict("has no controller")
	api.awaitCounts(partitions.Counts{Unknown: 3})
	status := api.clusterStatus()
	require.True(t, status.LastKnown)
	require.Nil(t, status.Controller)
	require.Equal(t, 2, status.LeaderNotAnswering)
	for _, b := range decoded[apiList[clusterops.Broker]](api, "GET /brokers?sort=bytes&limit=2", "").Items {
		require.Equal(t, clusterops.NotAnswering, b.State)
		require.Nil(t, b.Bytes)
	}
	leaderless := api.partitionList("state=leader-not-answering")
	require.Equal(t, 2, leaderless.Total)
	require.Equal(t, []string{"1 not-answering", "2 not-answering", "3 in-sync"}, replicaRoles(leaderless.Items[0]))
	require.Contains(t, leaderless.Warnings[0], "brokers 1 and 2 do not answer")
	require.Regexp(t, `"healthy":false.*broker 1 does not answer.*broker 2 does not answer.*2 of 3 partition.*"partition_state":"leader-not-answering"`,
		string(api.must("GET /cluster/health", "").Body))
	require.Equal(t, []int32{1, 2}, decoded[clusterops.Traffic](api, "GET /cluster/traffic", "").Lacks)
	require.Empty(t, decoded[clusterops.Traffic](api, "GET /brokers/2/traffic", "").Samples)
	dir := decoded[clusterops.BrokerDetails](api, "GET /brokers/2", "").LogDirs[0]
	require.Equal(t, clusterops.LogDir{Path: broker.LogDirs[0].Path, State: "unknown"}, dir)
	require.Contains(t, api.refused(http.StatusServiceUnavailable, "GET /brokers/2/settings", ""), "broker 2 does not answer")
}

func TestAReassignmentIsNoFaultButHidesNoneAndAnOfflinePartitionCanBeElected(t *testing.T) {
	t.Parallel()
	c := growingCluster(t, 3, "cluster.voters=1", "min.insync.replicas=1", "replica.fetch.max.bytes=150000")
	c.start(2)
	c.start(3)
	o, api := c.adminClient(), c.api(1)
	o.createOn("orders", []int32{2, 3})
	c.fill("orders", 20)
	api.must("POST /reassignments", `{"moves": [{"topic": "orders", "partition": 0, "to": [2, 1]}], "throttle": "1"}`)
	api.awaitCounts(partitions.Counts{Reassigning: 1})
	api.awaitVerdict(`"healthy":true`)
	require.Equal(t, []string{"2 leader", "1 adding", "3 in-sync"}, replicaRoles(api.partitionList("broker=1").Items[0]))

	c.stop(3)
	api.awaitCounts(partitions.Counts{Reassigning: 1, UnderReplicated: 1})
	api.awaitVerdict(`"partition_state":"under-replicated"`)
	require.Nil(t, api.clusterStatus().Brokers[2].Bytes)
	api.must("POST /reassignments/cancel", `{"topic": "orders"}`)
	api.awaitCounts(partitions.Counts{UnderReplicated: 1})
	require.Zero(t, api.partitionList("broker=1").Total)
	require.Contains(t, api.refused(http.StatusNotFound, "GET /partitions?broker=9", ""), "broker 9 does not exist")

	c.stop(2)
	api.awaitCounts(partitions.Counts{Offline: 1, UnderReplicated: 1})
	require.Nil(t, api.partitionList("").Items[0].Bytes)
	require.Contains(t, api.refused(http.StatusServiceUnavailable, "POST /elections", `{"all": true, "unclean": true}`), `partition 0 of "orders"`)
	eventually.True(t, "the removal is refused for the loss", func() bool { return api.call("DELETE /brokers/2", "").Status == http.StatusConflict })
	c.start(3)
	require.JSONEq(t, `{"elections": [{"topic": "orders", "partition": 0, "leader": 3}], "warnings": []}`,
		string(api.must("POST /elections", `{"topic": "orders", "unclean": true}`).Body))
}

func TestChangesToTheClusterNeedTheRightAndAreAudited(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 4, "SASL_PLAINTEXT", "auto.leader.rebalance.enable=false", "replica.fetch.max.bytes=150000")
	c.addUsers("operator", "watcher", "alice")
	c.allow("operator", onCluster(kmsg.ACLOperationAlter), onTopic(kmsg.ACLOperationDescribe, "orders"))
	c.allow("watcher", onCluster(kmsg.ACLOperationDescribe), onTopic(kmsg.ACLOperationDescribe, "orders"))
	c.allow("alice", onTopic(kmsg.ACLOperationDescribe, "orders"))
	as := func(user string) apiClient { return c.api(1, user, passwordOf(user)) }
	o, operator := c.adminClient(), as("operator")
	// change makes a request that only the operator may make.
	change := func(request, body string) string {
		t.Helper()
		as("watcher").refused(http.StatusForbidden, request, body)
		return string(operator.must(request, body).Body)
	}
	awaitRoles := func(want ...string) {
		t.Helper()
		eventually.True(t, fmt.Sprint(want), func() bool { return slices.Equal(want, replicaRoles(operator.partitionList("topic=orders").Items[0])) })
	}
	o.createOn("orders", []int32{1, 4})
	o.createOn("hidden", slices.Repeat([][]int32{{1, 2}}, 4)...)
	c.fill("orders", 20)

	visible := as("alice").partitionList("")
	require.Equal(t, 1, visible.Total)
	require.Nil(t, visible.Items[0].Bytes, "sizes need Describe on the cluster")
	require.NotRegexp(t, "(?m)^User:alice ", summarize(o.trail(audit.Filter{})), "a list of what she may see is no denial")
	for _, path := range []string{"/cluster", "/cluster/health", "/cluster/traffic", "/brokers", "/brokers/1", "/reassignments", "/partitions?topic=hidden"} {
		as("alice").refused(http.StatusForbidden, "GET "+path, "")
	}
	as("watcher").refused(http.StatusForbidden, "GET /brokers/1/settings", "")

	require.NoError(t, o.reassign("orders", 4, 1))
	eventually.True(t, "another leads", func() bool { return operator.partitionList("state=not-preferred").Total == 1 })
	require.Contains(t, operator.refused(http.StatusBadRequest, "POST /elections", `{}`), "exactly one of topic, partitions and all")
	change("POST /elections", `{"partitions": [{"topic": "orders", "partition": 0}]}`)
	awaitRoles("4 leader", "1 in-sync")

	require.Contains(t, string(as("watcher").must("POST /brokers/4/decommission/preview", "").Body), `"topic":"orders","partition":0,"from":[4,1]`)
	require.Contains(t, operator.refused(http.StatusBadRequest, "PUT /brokers/4/decommission", `{"throttle": "fast"}`), `the throttle cannot be "fast"`)
	change("PUT /brokers/4/decommission", `{"throttle": "1"}`)
	eventually.True(t, "the drain has begun", func() bool { return len(operator.movesOf("orders")) == 1 })
	change("PATCH /reassignments", `{"all": true, "throttle": 2}`)
	require.EqualValues(t, 2, operator.movesOf("orders")[0].Throttle)
	for _, throttle := range []string{`" "`, `-1`, `1.5`} {
		require.Contains(t, operator.refused(http.StatusBadRequest, "PATCH /reassignments", `{"all": true, "throttle": `+throttle+`}`), "the throttle cannot be")
	}
	require.Contains(t, change("DELETE /brokers/4/decommission", ""), `"draining":false`)
	require.Empty(t, operator.movesOf("orders"))
	operator.refused(http.StatusConflict, "DELETE /brokers/4/decommission", "")

	change("POST /reassignments", `{"moves": [{"topic": "orders", "partition": 0, "to": [4, 3]}], "throttle": 1}`)
	require.Contains(t, change("POST /reassignments/cancel", `{"all": true}`), `"from":[4,1],"to":[4,3]`)
	awaitRoles("4 leader", "1 in-sync")
	require.Contains(t, operator.refused(http.StatusConflict, "POST /reassignments", `{"moves": [{"topic": "orders", "partition": 0, "from": [1, 4], "to": [2, 3]}]}`),
		"since the plan was made")

	plan := decoded[clusterops.Plan](as("watcher"), "POST /rebalance/preview", "")
	require.NotEmpty(t, plan.Moves)
	request, err := json.Marshal(map[string]any{"moves": plan.Moves})
	require.NoError(t, err)
	change("POST /reassignments", string(request))
	o.awaitNoReassignments()
	for _, move := range plan.Moves {
		eventually.True(t, "what was previewed is in place", func() bool { return slices.Equal(move.To, o.partitions(move.Topic)[move.Index].Replicas) })
	}

	require.Contains(t, operator.refused(http.StatusBadRequest, "DELETE /brokers/4", ""), "broker 4 is running")
	c.stop(4)
	as("watcher").refused(http.StatusForbidden, "DELETE /brokers/4", "")
	eventually.True(t, "it is removed", func() bool { return operator.call("DELETE /brokers/4", "").Status == http.StatusOK })
	require.Len(t, operator.clusterStatus().Brokers, 3)

	trail := summarize(o.trail(audit.Filter{}))
	for _, event := range []string{
		"ElectLeaders topic:orders succeeded: partition 0 leader=4",
		"decommission broker:4 succeeded: decommissioning=true",
		"execute topic:orders succeeded: partition 0 throttle=2",
		"decommission broker:4 succeeded: decommissioning removed",
		"execute topic:orders succeeded: partition 0 replicas=[4 3]",
		"AlterPartitionAssignments topic:orders succeeded: partition 0 replicas=[4 1]",
		"execute topic:hidden succeeded",
		"remove broker:4 succeeded",
	} {
		require.Contains(t, trail, "User:operator "+event)
	}
}
