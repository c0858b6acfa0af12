package integration_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// forEachArchive runs a test for each level whose sample is an archive.
func forEachArchive(t *testing.T, test func(t *testing.T, level int32)) {
	for level := golden.FirstArchivedLevel; level <= version.MaxLevel; level++ {
		t.Run(fmt.Sprint(level), func(t *testing.T) { test(t, level) })
	}
}

// storedMetadata reads the metadata in a data directory on which no broker runs.
func storedMetadata(t *testing.T, dir string) *metadata.Image {
	state, err := raftfsm.ReadOfflineState(raftfsm.StoreOptions{Dir: filepath.Join(dir, "__cluster_metadata"), Env: env.OS(), Backend: raftfsm.BoltBackend()})
	require.NoError(t, err)
	return state.Metadata.Image
}

func TestTheCrashedBrokerOfEachClusterLevelOpensIntact(t *testing.T) {
	t.Parallel()
	forEachArchive(t, func(t *testing.T, level int32) {
		root, issuer := unpackSample(t, level, ".", t.TempDir()), testissuer.New().Serve(t)
		stored := storedMetadata(t, filepath.Join(root, firstDirPart))
		c := prepareCrashedBroker(t, root, issuer)
		// With a new secret, the broker has to decrypt all that the old one protects.
		c.settings[1]["cluster.secret.file"] = writeFile(t, secret.New()+"\n"+sampleSecret)
		o := c.startAll().adminClient()
		require.Equal(t, level, o.status().Level)

		c.check(t, "logs", adminClient.requireSampleLogs)
		c.check(t, "moves", adminClient.requireSampleMoves)
		c.check(t, "groups", adminClient.requireSampleGroups)
		c.check(t, "access", func(o adminClient) { o.requireSampleGroupACLAndQuotas(issuer) })
		c.check(t, "old password", func(o adminClient) { o.requireSampleOldPassword(stored.User("erin").Credentials[0].Old) })
		c.check(t, "sessions", func(o adminClient) { o.requireSampleSessions(golden.Sample(t, level)) })
		c.check(t, "audit trail", adminClient.requireSampleTrailFromMetadata)
		c.check(t, "object store", adminClient.requireSampleStore)
		for _, entry := range o.logs.All() {
			assert.Less(t, entry.Level, zap.ErrorLevel, "%s %v", entry.Message, entry.ContextMap())
		}
		source := openSample(t, level).adminClient()
		source.check(t, "audit trail of the source", adminClient.requireSampleTrailFromTopic)
		c.check(t, "link", func(o adminClient) { linked{o, source}.requireSampleLink() })
		o.stop(1)
		requireDocumentedFiles(t, root)
	})
}

func TestTheBackupOfEachClusterLevelRestoresACluster(t *testing.T) {
	t.Parallel()
	forEachArchive(t, func(t *testing.T, level int32) {
		store, issuer := unpackSample(t, level, storePart, t.TempDir()), testissuer.New().Serve(t)
		c := prepareCrashedBroker(t, t.TempDir(), issuer)
		delete(c.settings[1], "cluster.remote.url")
		o := c.startAll().adminClient()
		o.restoreBackup(admin.RestoreRequest{URL: "file://" + store})
		c.check(t, "tiered topic", adminClient.requireSampleTieredAndRestoredTopics)
		c.check(t, "mirrors", adminClient.requireSampleMirroredState)
		c.check(t, "access", func(o adminClient) { o.requireSampleGroupACLAndQuotas(issuer) })
		c.check(t, "share group", func(o adminClient) { o.requireSampleQueue("start 1 lag 4", "1-1#1", "2-2#1") }) // A backup has only the start offset.
		require.True(t, o.logsIn("erin", "the next password"))
	})
}

// check runs a subtest on a running cluster.
func (c *cluster) check(t *testing.T, name string, test func(adminClient)) {
	t.Run(name, func(t *testing.T) {
		own := *c
		own.t = t
		test(own.adminClient())
	})
}

func (c *cluster) requireValues(topic string, want ...string) {
	c.t.Helper()
	require.Equal(c.t, want, c.committedValues(topic, len(want)), topic)
}

func (c *cluster) logsIn(user, password string) bool {
	return c.dial(1).tryLogin("\x00"+user+"\x00"+password).ErrorCode == 0
}

func (o adminClient) requireSampleLogs() {
	o.awaitStatus("every partition has a leader", func(s admin.Status) bool { return s.Offline == 0 })
	for topic, want := range map[string][]string{
		"journaled": {"one", "two", "three", "four", sampleBulk, "five"}, "held": {"one", "two", "three", "four", "five"}, "young": {"one"},
		"flushed": {"one", "two", "three", "four", "five", "six"}, "displaced": {"one", "two", "three"}, "repaired": {"one", "three"},
	} {
		o.writeValues(topic, "later")
		o.requireValues(topic, append(want, "later")...)
	}
	require.Empty(o.t, o.filesMatching("__journal/*.held"))
	require.Empty(o.t, o.filesMatching("brief-0"))
}

func (o adminClient) requireSampleMoves() {
	first, second := o.logDir(1, 0), o.logDir(1, 1)
	dirs := o.describeDirs(1)
	require.Contains(o.t, dirs[first].Topics, "moving")
	require.True(o.t, dirs[second].Topics["moving"][0].IsFuture)
	require.NoError(o.t, o.alterBrokers(moveRateSetting, 1))
	for _, topic := range []string{"moved", "moving"} {
		eventually.True(o.t, topic+" is in the second directory alone", func() bool {
			return slices.Equal(o.filesMatching(topic+"-0*"), []string{filepath.Join(second, topic+"-0")})
		})
	}
	o.requireValues("moved", "one", "two", "three")
	o.requireValues("moving", "one", "two", "three", sampleBulk)
}

func (o adminClient) requireSampleGroups() {
	var described []string
	for name, group := range o.ikada.Groups(testContext(o.t), "jobs", "app", "readers") {
		require.NoError(o.t, group.Err)
		for _, member := range group.Members {
			described = append(described, fmt.Sprint(name, " ", group.Type, " ", member.ID, " ", member.Owns.Sorted()))
		}
	}
	require.ElementsMatch(o.t, []string{"jobs share joiner [{jobs [0]}]", "app streams instance [{jobs [0]}]", "readers consumer reader [{jobs [0]}]"}, described)
	app := o.mustRequest(&kmsg.StreamsGroupDescribeRequest{Groups: []string{"app"}}).(*kmsg.StreamsGroupDescribeResponse).Groups[0]
	require.Equal(o.t, "app-changelog", app.Topology.Subtopologies[0].StateChangelogTopics[0].Topic)
	o.requireSampleQueue("start 1 lag 3", "1-1#3", "3-3#2", "4-4#1")
}

// requireSampleQueue checks the share group's progress, the records that it delivers next, and its setting.
func (o adminClient) requireSampleQueue(progress string, deliveries ...string) {
	q := &queue{cluster: o.cluster, name: "jobs", id: o.dial(1).as("admin").topic("jobs").TopicID}
	require.Equal(o.t, progress, q.progress())
	worker := q.member("another worker")
	worker.as("admin")
	for _, want := range deliveries {
		var acquired string
		eventually.True(o.t, "a record is delivered", func() bool {
			request := worker.fetchRequest(1)
			worker.send(request)
			acquired = worker.acquired(request)
			return acquired != ""
		})
		require.Equal(o.t, want, acquired)
	}
	settings := o.mustRequest(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "jobs", ConfigNames: []string{"share.delivery.count.limit"}},
	}}).(*kmsg.DescribeConfigsResponse)
	require.Equal(o.t, "7", *settings.Resources[0].Configs[0].Value)
}

func (o adminClient) requireSampleGroupACLAndQuotas(issuer *testissuer.Issuer) {
	requireCode(o.t, nil, o.dial(1).withToken(issuer.Token("dave", inGroups("payments"))).topic("jobs").ErrorCode)
	requireCode(o.t, kerr.TopicAuthorizationFailed, o.dial(1).withToken(issuer.Token("dave", inGroups("payments", "contractors"))).topic("jobs").ErrorCode)
	quotas, err := o.kafka.DescribeClientQuotas(testContext(o.t), false, nil)
	require.NoError(o.t, err)
	var limits []string
	for _, quota := range quotas {
		for _, limit := range quota.Values {
			limits = append(limits, fmt.Sprint(quota.Entity, " ", limit.Key, " ", limit.Value))
		}
	}
	require.ElementsMatch(o.t, []string{
		"{user=erin} request_percentage 12.5", "{user=erin} controller_mutation_rate 2.5", "{ip=192.0.2.1} connection_creation_rate 7",
		"{user=alice} consumer_byte_rate 1000", "{client-id=raw} producer_byte_rate 1",
	}, limits)
}

// requireSampleOldPassword expects the old password to work until its time, which cannot be more than a year after the
// sample was written.
func (o adminClient) requireSampleOldPassword(old *metadata.OldPassword) {
	require.True(o.t, o.logsIn("erin", "the next password"))
	until, before := time.UnixMilli(old.UntilMillis), time.Now()
	if o.logsIn("erin", passwordOf("erin")) {
		require.True(o.t, before.Before(until), "the old password works after its time")
	} else {
		require.False(o.t, time.Now().Before(until), "the old password is refused before its time")
	}
}

// requireSampleSessions accepts that both sessions have expired, since a broker knows that only of cookies that it can read.
func (o adminClient) requireSampleSessions(sample fs.FS) {
	data, err := fs.ReadFile(sample, cookiesPart)
	require.NoError(o.t, err)
	var sessions map[string]cookies
	require.NoError(o.t, json.Unmarshal(data, &sessions))
	require.Regexp(o.t, "it was logged out|it has expired", o.apiIn(sessions["ended"], 1).refused(http.StatusUnauthorized, "GET /session", ""))
	require.Regexp(o.t, `"user":"admin"|it has expired`, string(o.apiIn(sessions["kept"], 1).call("GET /session", "").Body))
	require.NotContains(o.t, o.logged(), "cannot read the console's logouts")
}

func (o adminClient) requireSampleTrailFromMetadata() {
	require.Contains(o.t, summarize(o.trail(audit.Filter{Resource: "topic:gone"}, audit.Changes)), "User:admin DeleteTopics topic:gone succeeded: deleted")
	require.Contains(o.t, summarize(o.trail(audit.Filter{}, audit.Offsets)), "User:admin OffsetCommit group:archivist succeeded")
	require.Contains(o.t, summarize(o.trail(audit.Filter{User: "erin"}, audit.Refusals)), "User:erin DeleteTopics topic:history denied")
}

func (o adminClient) requireSampleTrailFromTopic() {
	require.Contains(o.t, summarize(o.trail(audit.Filter{Resource: "topic:orders"}, audit.Changes)), "User:admin CreateTopics topic:orders succeeded: created")
	eventually.True(o.t, "the trail has every failed login", func() bool {
		var count int64
		for _, event := range o.trail(audit.Filter{User: "alice"}, audit.Refusals) {
			count += event.Count
		}
		return count == sampleFailedLogins
	})
}

// requireSampleStore expects the broker to have found its store in another place.
func (o adminClient) requireSampleStore() {
	url := o.settings[1]["cluster.remote.url"]
	o.awaitBackup("the store is in force", func(s admin.BackupStatus) bool { return s.Active && s.Store == url })
	require.Greater(o.t, o.dial(1).as("admin").listOffset(8, "history", earliestLocal).Offset, int64(len(sampleHistory())-1))
	o.requireSampleTieredAndRestoredTopics()
	o.backUp()
	require.Empty(o.t, o.backupFaults())
	o.restoreBackup(admin.RestoreRequest{URL: url, Topics: "gone", Deleted: true})
	o.requireValues("gone", "deleted")
}

func (o adminClient) requireSampleTieredAndRestoredTopics() {
	o.requireValues("history", sampleHistory()...)
	require.Equal(o.t, "aborted", string(o.consume("history", 1)[0].Value))
	o.awaitOffset("archivist", "history", 3)
	o.requireValues("gone-restored", "deleted")
}

func mirrorStates(link admin.Link) string {
	var states []string
	for _, mirror := range link.Mirrors {
		states = append(states, mirror.Topic+" "+mirror.State)
	}
	return strings.Join(states, ", ")
}

func (o adminClient) requireSampleMirroredState() {
	require.Len(o.t, o.consume("orders", 20), 20)
	o.awaitOffset("classic", "orders", 10)
	require.Equal(o.t, []string{"READ orders"}, o.aclsOf("alice"))
	o.writeValues("ledger", "later")
	o.requireValues("ledger", "committed", "later")
	o.writeValues("prices", "d=1")
	require.Equal(o.t, []string{"0@2 c=1", "0@3 a=2", "0@4 b=", "0@5 end=1", "0@6 d=1"}, describeRecords(o.consume("prices", 5)))
}

// requireSampleLink resumes the link from the source's new address.
func (l linked) requireSampleLink() {
	l.awaitLog("encrypted the source's login with the new cluster secret")
	link := l.await("the mirrors have their states", func(link admin.Link) bool {
		return mirrorStates(link) == "ledger failed-over, orders paused, prices promoted"
	})
	require.Equal(l.t, "orders|prices|ledger classic 1000000", fmt.Sprint(link.Topics, " ", link.Groups, " ", link.Throttle))
	l.requireSampleMirroredState()
	require.ErrorIs(l.t, l.writer().ProduceSync(testContext(l.t), &kgo.Record{Topic: "orders"}).FirstErr(), kerr.PolicyViolation)

	request := l.sampleLinkRequest()
	request.Paused = new(false)
	require.NoError(l.t, l.ikada.AlterLink(testContext(l.t), request))
	l.source.writeValues("orders", "later")
	l.awaitCopied("orders")
	l.source.seek("classic", "orders", 11)
	l.awaitOffset("classic", "orders", 11)
	// The link removes only an ACL that it remembers as its own.
	_, err := l.source.kafka.DeleteACLs(testContext(l.t), kadm.NewACLs().Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations().Allow("User:alice").AllowHosts())
	require.NoError(l.t, err)
	eventually.True(l.t, "the copied ACL is gone", func() bool { return len(l.aclsOf("alice")) == 0 })
}
