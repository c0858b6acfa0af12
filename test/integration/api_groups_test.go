package integration_test

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations/groups"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

type groupDetail struct {
	groups.Description
	History  []groups.Sample
	Warnings []string
}

func (a apiClient) group(name string) groupDetail {
	a.c.t.Helper()
	return decoded[groupDetail](a, "GET /groups/"+name, "")
}

// groupLags lists groups as "NAME TOTAL KNOWN STATUS".
func (a apiClient) groupLags(query string) (lines, warnings []string) {
	a.c.t.Helper()
	list := decoded[apiList[groups.Summary]](a, "GET /groups"+query, "")
	for _, g := range list.Items {
		lines = append(lines, lagLine(g))
	}
	return lines, list.Warnings
}

func (a apiClient) requireGroupLags(query string, want ...string) {
	a.c.t.Helper()
	lines, warnings := a.groupLags(query)
	require.Empty(a.c.t, warnings)
	require.Equal(a.c.t, want, lines)
}

func lagLine(g groups.Summary) string {
	return fmt.Sprint(g.Name, " ", numberOrNull(g.TotalLag), " ", g.KnownLag, " ", g.LagStatus)
}

func numberOrNull(number *int64) string {
	if number == nil {
		return "null"
	}
	return fmt.Sprint(*number)
}

// rows lists the partitions as "TOPIC PARTITION COMMITTED END LAG".
func (d groupDetail) rows() (rows []string) {
	for _, p := range d.Partitions {
		rows = append(rows, fmt.Sprint(p.Topic, " ", p.Partition, " ", numberOrNull(p.CommittedOffset), " ", numberOrNull(p.EndOffset), " ", numberOrNull(p.Lag)))
	}
	return rows
}

func TestTheAPIMovesExportsAndDeletesOffsets(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "group.initial.rebalance.delay.ms=0")
	a := c.api(1)
	c.createTopic("orders", 2)
	c.createTopic("refunds", 1)
	c.write(append(numbered("orders", 2, 200), numbered("refunds", 1, 5)...)...)
	c.commitAt("a/b", "orders", 40, 60)
	c.commitAt("a/b", "refunds", 1)
	c.commitAt("late", "orders", 0, 0)
	a.requireGroupLags("?sort=-known_lag", "late 200 200 complete", "a/b 104 104 complete")
	a.requireGroupLags("?topic=refunds", "a/b 4 4 complete")
	require.Equal(t, []string{"refunds 0 1 5 4", "orders 1 60 100 40"}, a.group("a%2Fb?sort=lag&limit=2").rows())
	require.Contains(t, a.refused(http.StatusNotFound, "GET /groups/lat", ""), `did you mean "late"`)
	a.refused(http.StatusNotFound, "GET /groups?topic=absent", "")

	const preview, move = "POST /groups/a%2Fb/move/preview", "POST /groups/a%2Fb/move"
	previewed := string(a.must(preview, `{"to": "50", "topics": ["orders"]}`).Body)
	require.JSONEq(t, `{"name": "a/b", "share": false, "partitions": [
		{"topic": "orders", "partition": 0, "old_offset": 40, "new_offset": 50, "skipped": 10, "repeated": 0, "new_lag": 50},
		{"topic": "orders", "partition": 1, "old_offset": 60, "new_offset": 50, "skipped": 0, "repeated": 10, "new_lag": 50}]}`, previewed)
	require.NotContains(t, a.refused(http.StatusBadRequest, preview, `{"to": "50"}`), "--")
	c.commitAt("a/b", "orders", 40, 61)
	require.Contains(t, a.refused(http.StatusConflict, move, previewed), `partition 1 of "orders" was 60 and is now 61`)
	a.refused(http.StatusBadRequest, "POST /groups/late/move", previewed)

	previewed = string(a.must(preview, `{"to": "end", "topics": ["orders"], "partitions": [1]}`).Body)
	c.write(numbered("orders", 2, 2)...)
	a.must(move, previewed)
	require.Equal(t, []string{"orders 0 40 101 61", "orders 1 100 101 1", "refunds 0 1 5 4"}, a.group("a%2Fb").rows(), "the end is that of the preview")

	previewed = string(a.must(preview, `{"to": "start"}`).Body)
	require.NoError(t, c.adminClient().deleteBefore("refunds", 1))
	require.Contains(t, a.refused(http.StatusConflict, move, previewed), "preview the move again")

	exported := string(a.must("GET /groups/a%2Fb/offsets", "").Body)
	a.must("POST /groups/copy/offsets/preview", exported)
	a.refused(http.StatusNotFound, "GET /groups/copy", "")
	a.must("PUT /groups/copy/offsets", exported)
	require.Equal(t, a.group("a%2Fb").rows(), a.group("copy").rows())
	a.must("DELETE /groups/copy/offsets/orders", "")
	a.must("DELETE /groups/late", "")
	a.requireGroupLags("", "a/b 66 66 complete", "copy 4 4 complete")

	previewed = string(a.must(preview, `{"to": "+1"}`).Body)
	c.client(kgo.ConsumerGroup("a/b"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	eventually.True(t, "the group has a member", func() bool { return len(a.group("a%2Fb").Members) == 1 })
	require.Contains(t, a.refused(http.StatusConflict, move, previewed), "is active")
	a.refused(http.StatusConflict, "DELETE /groups/a%2Fb", "")

	a.must("PUT /groups/workers/offsets", `{"share": true, "offsets": [{"topic": "refunds", "partition": 0, "offset": 2}]}`)
	a.requireGroupLags("?filter=work", "workers 3 3 complete")
	a.must("DELETE /groups/workers/offsets/refunds", "")
	a.requireGroupLags("?filter=work", "workers null 0 no-offsets")
}

func TestTheGroupsAPIObeysACLs(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", "group.initial.rebalance.delay.ms=0")
	o, root := c.adminClient(), c.api(1, "admin", passwordOf("admin"))
	c.addUsers("alice", "bob")
	c.allow("alice", onGroup(kmsg.ACLOperationDescribe, "*"), onTopic(kmsg.ACLOperationDescribe, "open"))
	c.allow("bob", onCluster(kmsg.ACLOperationDescribe), onGroup(everything, "mixed"), onTopic(kmsg.ACLOperationRead, "open"), onTopic(kmsg.ACLOperationDescribe, "secret"))
	alice, bob := c.api(1, "alice", passwordOf("alice")), c.api(1, "bob", passwordOf("bob"))
	c.createTopic("open", 1)
	c.createTopic("secret", 1)
	c.write(append(numbered("open", 1, 10), numbered("secret", 1, 1000)...)...)
	c.commitAt("mixed", "open", 3)
	c.commitAt("mixed", "secret", 0)
	c.commitAt("private", "secret", 0)
	for group, protocol := range map[string]kgo.Opt{"classic": kgo.DisableAutoCommit(), "modern": kgo.ServerSideBalancer()} {
		c.client(kgo.ConsumerGroup(group), kgo.ConsumeTopics("open", "secret"), kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()), protocol)
	}
	eventually.True(t, "the members have joined", func() bool {
		lines, _ := root.groupLags("")
		return slices.Equal(lines, []string{"classic 1010 1010 no-offsets", "mixed 1007 1007 complete", "modern 1010 1010 no-offsets", "private 1000 1000 complete"})
	})

	alice.requireGroupLags("", "classic null 10 hidden", "mixed null 7 hidden", "modern null 10 hidden", "private null 0 hidden")
	alice.requireGroupLags("?topic=open&filter=mix", "mixed 7 7 complete")
	bob.requireGroupLags("", "classic null 0 forbidden", "mixed 1007 1007 complete", "modern null 0 forbidden", "private null 0 forbidden")
	require.Equal(t, "private null 0 hidden", lagLine(alice.group("private").Summary))
	require.Len(t, alice.group("classic").Members, 1)
	require.Nil(t, alice.group("modern").MemberCount)
	require.NotEmpty(t, alice.group("modern").State)
	require.Contains(t, string(alice.must("GET /groups/mixed/offsets", "").Body), "which are left out")
	eventually.True(t, "the samples leave out the hidden topic", func() bool {
		history := alice.group("mixed").History
		return len(history) > 0 && numberOrNull(history[len(history)-1].Lag) == "7"
	})
	require.NotContains(t, string(alice.must("GET /groups/mixed", "").Body), "secret")
	for _, user := range []string{"alice", "bob"} {
		require.NotContains(t, summarize(o.trail(audit.Filter{User: user})), "denied", "looking is not refused")
	}
	bob.refused(http.StatusForbidden, "GET /groups/private", "")
	_, err := admin.NewClient(c.clientWith(append(c.as("bob"), admin.ClientOptions()...)...)).LagHistory(testContext(t), admin.LagQuery{Group: new("private")})
	require.ErrorIs(t, err, kerr.GroupAuthorizationFailed)

	const both = `{"offsets": [{"topic": "open", "partition": 0, "offset": 9}, {"topic": "secret", "partition": 0, "offset": 9}]}`
	previewed := string(alice.must("POST /groups/mixed/move/preview", `{"to": "+1"}`).Body)
	alice.refused(http.StatusForbidden, "POST /groups/mixed/move", previewed)
	alice.refused(http.StatusForbidden, "PUT /groups/mixed/offsets", `{"offsets": [{"topic": "open", "partition": 0, "offset": 9}]}`)
	alice.refused(http.StatusForbidden, "DELETE /groups/mixed/offsets/open", "")
	alice.refused(http.StatusForbidden, "DELETE /groups/mixed", "")
	require.Contains(t, bob.refused(http.StatusForbidden, "POST /groups/mixed/offsets/preview", both), `"secret"`)
	require.Contains(t, bob.refused(http.StatusForbidden, "PUT /groups/mixed/offsets", both), `"secret"`)
	require.Equal(t, []string{"open 0 3 10 7", "secret 0 0 1000 1000"}, root.group("mixed").rows())

	bob.must("POST /groups/mixed/move", previewed)
	bob.must("PUT /groups/mixed/offsets", `{"offsets": [{"topic": "open", "partition": 0, "offset": 9}]}`)
	bob.must("DELETE /groups/mixed/offsets/open", "")
	bob.must("DELETE /groups/mixed", "")
	require.Regexp(t, `OffsetCommit .* open-0=4 \(was 3\)\n.* open-0=9 \(was 4\)\n.*OffsetDelete .*\n.*DeleteGroups `,
		summarize(o.trail(audit.Filter{User: "bob"}, audit.Offsets)))
	require.Contains(t, summarize(o.trail(audit.Filter{User: "alice"})), "denied")
}

func TestAnyBrokerShowsHowLongRecordsHaveWaited(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	o := c.adminClient()
	for i, topic := range []string{"markers", "future", "ancient"} {
		o.createOn(topic, []int32{int32(i + 1)})
	}
	c.beginWriting("first", "markers", "a", "b")(kgo.TryCommit)
	c.beginWriting("second", "markers", "c", "d", "e")(kgo.TryAbort)
	c.write(&kgo.Record{Topic: "future", Timestamp: time.Now().Add(30 * time.Minute)})
	c.commitAt("done", "markers", 2)
	c.commitAt("behind", "markers", 1)
	c.commitAt("early", "future", 0)
	c.commitAt("late", "ancient", 0)
	eventually.True(t, "the coordinator has seen the empty log", func() bool { return len(c.api(1).group("late").History) > 0 })
	written := time.Now()
	c.write(&kgo.Record{Topic: "ancient", Timestamp: time.Unix(1, 0)})

	awaitWait := func(name string) (seconds int64) {
		eventually.True(t, name+" has waited", func() bool {
			seconds = *cmp.Or(c.api(3).group(name).LagSeconds, new(int64))
			return seconds > 0
		})
		return seconds
	}
	require.LessOrEqual(t, float64(awaitWait("late")), (time.Since(written) + 3*admin.LagInterval).Seconds(), "the record's timestamp is of 1970")
	awaitWait("early")
	awaitWait("behind")
	eventually.True(t, "markers and aborted records keep nobody waiting", func() bool {
		done := c.api(2).group("done")
		return lagLine(done.Summary) == "done 5 5 complete" && numberOrNull(done.LagSeconds) == "0" && done.Trend.State == admin.TrendKeepingUp
	})
}

func TestAGroupWhoseCoordinatorIsDownIsSaidToBeMissing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "offsets.topic.replication.factor=1", "offsets.topic.num.partitions=3")
	c.createTopic("orders", 1)
	var lost string
	for _, name := range []string{"a", "b", "c"} {
		c.commitAt(name, "orders", 0)
		if kadm.NewClient(c.client()).FindGroupCoordinators(testContext(t), name)[name].NodeID == 3 {
			lost = name
		}
	}
	require.NotEmpty(t, lost)
	c.stop(3)
	eventually.True(t, "the other groups are listed, with a warning", func() bool {
		lines, warnings := c.api(1).groupLags("")
		return len(lines) == 2 && strings.Contains(strings.Join(warnings, " "), "their coordinators are down")
	})
	require.Contains(t, c.api(1).refused(http.StatusServiceUnavailable, "GET /groups/"+lost, ""), "is down or does not answer")
}
