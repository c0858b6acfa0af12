package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/partitions"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

func TestTheConsoleDoesNotCountAReplicaThatIsBeingAdded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4, "replica.fetch.max.bytes=150000")
	o := c.adminClient()
	o.createOn("orders", []int32{1, 2, 3})
	c.fill("orders", 20)
	move := admin.Reassignment{Topic: "orders", From: []int32{1, 2, 3}, To: []int32{1, 2, 4}}
	require.NoError(t, o.ikada.Reassign(testContext(t), admin.ReassignRequest{Reassignments: []admin.Reassignment{move}, Throttle: 1}))
	o.awaitCopying()
	page := c.api(1).awaitTopic("orders", func(page topicPage) bool { return page.Topic.State == partitions.Reassigning })
	listed := decoded[apiList[topics.Topic]](c.api(1), "GET /topics", "").Items[0]
	require.Equal(t, []int{1, 3, 0, 1}, []int{listed.PartitionCount, listed.ReplicationFactor, listed.Counts.UnderReplicated, listed.Counts.Reassigning})
	roles := map[int32]partitions.Role{}
	for _, replica := range page.Items[0].Replicas {
		roles[replica.Broker] = replica.Role
	}
	require.Equal(t, map[int32]partitions.Role{1: partitions.Leader, 2: partitions.InSync, 3: partitions.InSync, 4: partitions.Adding}, roles)
	require.Zero(t, c.total("ikada_under_replicated_partitions"))
}

func TestReplicationCoversTheTopicsThatAUserMayDescribe(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("alice")
	c.createTopic("described", 1)
	c.createTopic("hidden", 1)
	c.allow("alice", onTopic(kmsg.ACLOperationDescribe, "described"))
	alice := admin.NewClient(c.clientWith(append(c.as("alice"), admin.ClientOptions()...)...))
	for topic, want := range map[string]map[string]int{"": {"described": 1}, "described": {"described": 1}, "hidden": {}} {
		replication, err := alice.Replication(testContext(t), admin.ReplicationQuery{Topic: topic})
		require.NoError(t, err)
		require.Equal(t, want, replication.Factors, topic)
	}
}
