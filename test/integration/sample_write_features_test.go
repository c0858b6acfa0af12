package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

// writeCrashedPart writes the crashed broker's directories, its store and its cookies.
func writeCrashedPart(t *testing.T, source adminClient) {
	require.NoError(t, os.Mkdir(filepath.Join(sampleRoot, storePart), 0o700))
	issuer := testissuer.New().Serve(t)
	c := prepareCrashedBroker(t, sampleRoot, issuer)
	c.settings[1]["cluster.remote.interval.ms"] = "400"
	o := c.startAll().adminClient()
	o.storeAccess()
	o.storeSessions()
	linked{o, source}.storeLink()
	o.storeGroups(issuer)
	o.storeTieredAndDeletedTopics()
	o.causeRaftSnapshot()
	o.backUp()
	delete(c.settings[1], "cluster.remote.interval.ms") // From the next start on, the store stays as it is.
	o.storeDiskStatesAndLosePower()
}

// storeAuditTopic is for the broker that is about to stop. The crashed one has all its events in the metadata.
func (o adminClient) storeAuditTopic() {
	o.trail(audit.Filter{})
	eventually.True(o.t, "the events are in the topic", func() bool {
		return o.dial(1).as("admin").listOffset(8, internaltopic.Audit, latestOffset).Offset > 0
	})
	for range sampleFailedLogins {
		require.False(o.t, o.logsIn("alice", "a guess"))
	}
}

func (o adminClient) storeAccess() {
	o.addUsers("erin")
	_, err := o.rotate("erin", "the next password", admin.MaxKeepOld)
	require.NoError(o.t, err)
	o.grantGroup(kmsg.ACLPermissionTypeAllow, "payments", onTopic(read, "jobs"), onGroup(read, "readers"))
	denial := groupACL(kmsg.ACLPermissionTypeDeny, "contractors", onTopic(read, "job"))
	denial.ResourcePatternType, denial.Operation = kmsg.ACLResourcePatternTypePrefixed, kmsg.ACLOperationAll
	o.mustRequest(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{denial}})
	require.NoError(o.t, o.setQuota("user", "erin", "request_percentage", 12.5).Err)
	require.NoError(o.t, o.setQuota("user", "erin", "controller_mutation_rate", 2.5).Err)
	require.NoError(o.t, o.setQuota("ip", "192.0.2.1", "connection_creation_rate", 7).Err)
}

func (o adminClient) storeSessions() {
	sessions := map[string]cookies{"kept": o.api(1).logIn(credentialsOf("admin")), "ended": o.api(1).logIn(credentialsOf("admin"))}
	o.apiIn(sessions["ended"], 1).must("DELETE /session", "")
	data, err := json.Marshal(sessions)
	require.NoError(o.t, err)
	require.NoError(o.t, os.WriteFile(filepath.Join(sampleRoot, cookiesPart), data, 0o600))
}

// sampleLinkRequest has the source's address and login.
func (l linked) sampleLinkRequest() admin.LinkRequest {
	request := l.request()
	request.Credentials = &clientauth.Credentials{Mechanism: "SCRAM-SHA-256", User: "admin", Password: passwordOf("admin")}
	return request
}

// storeLink leaves a mirror, a promoted topic and one that has failed over. The link is paused, so that no reader of the
// sample connects to the port that the source had.
func (l linked) storeLink() {
	request := l.sampleLinkRequest()
	request.Topics, request.Groups, request.Throttle = new("orders|prices|ledger"), new("classic"), new(int64(1_000_000))
	_, err := l.ikada.CreateLink(testContext(l.t), request)
	require.NoError(l.t, err)
	l.awaitCopied("orders", "prices", "ledger")
	l.awaitOffset("classic", "orders", 10)
	for topic, failover := range map[string]bool{"prices": false, "ledger": true} {
		eventually.NoError(l.t, func(ctx context.Context) error {
			stop, err := l.ikada.StopLink(ctx, admin.StopRequest{Name: linkName, Topics: topic, Failover: failover})
			if err == nil && len(stop.Obstacles) > 0 {
				return fmt.Errorf("the obstacles are %q", stop.Obstacles)
			}
			return err
		})
	}
	l.await("two mirrors have ended", func(link admin.Link) bool {
		return mirrorStates(link) == "ledger failed-over, orders copying, prices promoted"
	})
	require.NoError(l.t, l.ikada.AlterLink(testContext(l.t), admin.LinkRequest{Name: linkName, Paused: new(true)}))
}

// storeGroups leaves a share group, a Streams group and a consumer group, each with a member.
func (o adminClient) storeGroups(issuer *testissuer.Issuer) {
	q := o.newQueue("jobs", 1).configure("share.delivery.count.limit=7")
	o.writeValues("jobs", "accepted", "released twice", "rejected", "released", "new")
	q.reset(0).heartbeat(0)
	worker := q.member("worker")
	worker.as("admin")
	worker.requireFetch(4, "0-3#1")
	worker.ack(0, 3, ackAccept, ackRelease, ackReject, ackRelease)
	worker.requireFetch(1, "1-1#2")
	worker.ack(1, 1, ackRelease)

	conn := o.dial(1).as("admin")
	join := testrequest.New(kmsg.StreamsGroupHeartbeat, 1, testrequest.Names{Group: "app", Topic: "jobs"}).(*kmsg.StreamsGroupHeartbeatRequest)
	join.MemberID, join.RebalanceTimeoutMillis = "instance", 5000
	join.ActiveTasks, join.StandbyTasks, join.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	join.Topology.Subtopologies[0].StateChangelogTopics = []kmsg.TopicInfo{{Topic: "app-changelog"}}
	eventually.True(o.t, "the instance has tasks", func() bool { return len(call[*kmsg.StreamsGroupHeartbeatResponse](conn, join).ActiveTasks) > 0 })

	// The member's token decides which topics its pattern selects.
	conn = o.dial(1).withToken(issuer.Token("carol", inGroups("payments")))
	subscribe := &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: "readers", MemberID: "reader", RebalanceTimeoutMillis: 5000, SubscribedTopicRegex: new(".*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	eventually.True(o.t, "the consumer has partitions", func() bool {
		assigned := call[*kmsg.ConsumerGroupHeartbeatResponse](conn, subscribe).Assignment
		return assigned != nil && len(assigned.Topics) > 0
	})
}

// storeTieredAndDeletedTopics leaves a topic whose records are only in the store, a deleted topic, and a restored copy of that.
func (o adminClient) storeTieredAndDeletedTopics() {
	o.createTopic("history", 1, "remote.storage.enable=true", "segment.bytes=1024", "local.retention.ms=1")
	o.beginWriting("historian", "history", "aborted")(kgo.TryAbort)
	writeTo(o.t, o.writer(kgo.ProducerBatchCompression(kgo.NoCompression())), "history", 0, sampleHistory()...)
	eventually.True(o.t, "the records have left the broker", func() bool {
		return o.dial(1).as("admin").listOffset(8, "history", earliestLocal).Offset >= int64(len(sampleHistory()))
	})
	o.commitOffset("archivist", "history", 5)
	o.seek("archivist", "history", 3) // The audit trail records an offset that goes back.

	o.createTopic("gone", 1)
	o.writeValues("gone", "trimmed", "deleted")
	require.NoError(o.t, o.deleteBefore("gone", 1))
	o.backUp()
	o.dropTopic("gone")
	o.backUp()
	o.restoreBackup(admin.RestoreRequest{URL: o.settings[1]["cluster.remote.url"], Topics: "gone", Deleted: true, Suffix: "-restored"})
	_, err := kadm.NewClient(o.clientWith(kgo.SASL(plainLogin("erin")))).DeleteTopic(testContext(o.t), "history")
	require.Error(o.t, err)
}
