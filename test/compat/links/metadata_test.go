//go:build compat

package links_test

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// Ikada's own default would delete these records after an hour.
func copiesSettingsAndGrowth(p *pair) {
	ctx := p.t.Context()
	inherited, own := p.topic("inherited", 1), p.topic("own", 1, uncompacted, "max.message.bytes=2000000")
	for _, topic := range []string{inherited, own} {
		p.sendRecords(p.producer(p.kafka.Bed), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("old"), Timestamp: time.Now().AddDate(-1, 0, 0)})
	}
	plan := p.create()
	assert.NotContains(p.t, strings.Join(plan.LeftOut, "\n"), "topic "+p.name, "the topics have no setting that Ikada lacks")
	awaitSettings := func(topic string, want map[string]string) {
		testbed.Eventually(p.t, func(c *assert.CollectT) { assert.Subset(c, p.settings(c, topic), want) })
	}
	awaitSettings(inherited, map[string]string{"cleanup.policy": "compact", "retention.ms": "-1", "retention.bytes": "123456789012"})
	awaitSettings(own, map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "max.message.bytes": "2000000"})

	added := p.topic("added", 2)
	p.write(added, "in a new topic")
	grown, err := p.kafka.Admin.UpdatePartitions(ctx, 3, own)
	require.NoError(p.t, err)
	require.NoError(p.t, grown.Error())
	testbed.Eventually(p.t, func(c *assert.CollectT) { assert.Len(c, p.bounds(c, p.kafka.Bed, own), 3) })
	p.send(p.producer(p.kafka.Bed), own, 2, "in a new partition")
	altered, err := p.kafka.Admin.AlterTopicConfigsState(ctx, []kadm.AlterConfig{{Name: "delete.retention.ms", Value: new("987654321")}}, inherited)
	require.NoError(p.t, err)
	require.NoError(p.t, altered[0].Err)
	awaitSettings(inherited, map[string]string{"delete.retention.ms": "987654321"})
	assert.Len(p.t, p.requireSame(added), 1)
	assert.Len(p.t, p.requireSame(own), 2)
	p.verify()

	p.run("promote")
	awaitSettings(own, map[string]string{"retention.ms": "-1"})
	assert.Contains(p.t, p.read(own, 2), "old")
	p.write(added, "too late")
	p.awaitProblem("1 record.* of topic " + added + " that were written after its promotion")
}

func copiesOffsets(p *pair) {
	topic := p.topic("orders", 1, uncompacted)
	p.write(topic, "0", "1", "2", "3", "4")
	p.commit("groups-behind", topic, 2)
	p.commit("groups-beyond", topic, 50)
	p.commit("unselected", topic, 1)
	member := p.kafka.Client(p.t, kgo.ConsumerGroup("groups-active"), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	consume := func(count int) {
		for ; count > 0; count-- {
			require.NoError(p.t, member.CommitRecords(p.t.Context(), member.PollRecords(p.t.Context(), 1).Records()...))
		}
	}
	consume(3)
	assert.Equal(p.t, 3, p.create().Groups)
	assert.Equal(p.t, "at 2", p.awaitOffset("groups-behind", topic, 2).Metadata)
	p.awaitOffset("groups-beyond", topic, 5)
	p.awaitOffset("groups-active", topic, 3)
	p.commit("groups-behind", topic, 1)
	p.awaitOffset("groups-behind", topic, 1)
	p.verify()

	_, err := p.try("promote", "--wait", "1ms")
	require.ErrorContains(p.t, err, `group "groups-active" still has members at the source`)
	consume(1)
	member.Close()
	p.run("promote")
	moved := p.ikada.Client(p.t, kgo.ConsumerGroup("groups-active"), kgo.ConsumeTopics(topic))
	assert.Equal(p.t, "4", string(moved.PollRecords(p.t.Context(), 1).Records()[0].Value))
	groups, err := p.ikada.Admin.ListGroups(p.t.Context())
	require.NoError(p.t, err)
	assert.Equal(p.t, []string{"groups-active", "groups-behind", "groups-beyond"}, groups.Groups())
}

func copiesACLsAndQuotas(p *pair) {
	ctx, topic := p.t.Context(), p.topic("orders", 1)
	writing := literalACLs().Allow("User:shop").AllowHosts("*").Topics(topic).TransactionalIDs("shop").Operations(kadm.OpWrite)
	denied := kadm.NewACLs().ResourcePatternType(kadm.ACLPatternPrefixed).Deny("User:shop").DenyHosts("127.0.0.2").Topics(p.name).Groups(p.name).Operations(kadm.OpRead)
	unrelated := literalACLs().Allow("User:shop").AllowHosts("*").Topics("unrelated").Operations(kadm.OpRead)
	powerful := literalACLs().Allow("User:root").AllowHosts("*").Clusters().Operations(kadm.OpAlter)
	for _, acls := range []*kadm.ACLBuilder{writing, denied, unrelated, powerful} {
		p.kafka.addACLs(p.t, acls)
	}
	flags := []string{"--source", p.kafka.secured, "--source-config"}
	_, err := p.try("create", append(flags, writeFile(p.t, strings.Replace(p.kafka.login, linkPassword, "wrong", 1)))...)
	require.ErrorContains(p.t, err, "the source refuses the link's login")
	_, err = p.try("create", flags[:2]...)
	require.ErrorContains(p.t, err, "security.protocol")
	_, err = p.try("create", "--source", p.kafka.Bootstrap(), "--source-config", writeFile(p.t, "security.protocol=SSL"))
	require.ErrorContains(p.t, err, "security.protocol")

	leftOut := strings.Join(p.create().LeftOut, "\n")
	assert.Regexp(p.t, `"User:root".*makes nobody an administrator`, leftOut)
	for _, acls := range []*kadm.ACLBuilder{writing, denied} {
		testbed.Eventually(p.t, func(c *assert.CollectT) {
			assert.ElementsMatch(c, describeACLs(p.t, c, p.kafka.Bed, acls), describeACLs(p.t, c, p.ikada, acls))
		})
	}
	assert.Empty(p.t, slices.Concat(describeACLs(p.t, p.t, p.ikada, unrelated), describeACLs(p.t, p.t, p.ikada, powerful)))
	_, err = p.kafka.Admin.DeleteACLs(ctx, writing)
	require.NoError(p.t, err)
	testbed.Eventually(p.t, func(c *assert.CollectT) { assert.Empty(c, describeACLs(p.t, c, p.ikada, writing)) })
	if p.kafka.isOldest() {
		assert.Contains(p.t, leftOut, "quotas: Kafka gives them out from version 2.6 on")
	} else {
		copiesQuotas(p)
	}
	p.verify()
	assert.NotContains(p.t, p.ikada.Broker(1).Log()+string(p.run("describe")), linkPassword)
}

func copiesQuotas(p *pair) {
	shop := kadm.ClientQuotaEntity{{Type: "user", Name: new("shop")}}
	altered, err := p.kafka.Admin.AlterClientQuotas(p.t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: shop, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1_000_000}, {Key: "request_percentage", Value: 50.5}},
	}})
	require.NoError(p.t, err)
	require.NoError(p.t, altered[0].Err)
	testbed.Eventually(p.t, func(c *assert.CollectT) {
		quotas, err := p.ikada.Admin.DescribeClientQuotas(p.t.Context(), false, nil)
		require.NoError(c, err)
		values := kadm.ClientQuotaValues{{Key: "producer_byte_rate", Value: 1_000_000}, {Key: "request_percentage", Value: 50.5}}
		assert.Equal(c, kadm.DescribedClientQuotas{{Entity: shop, Values: values}}, quotas)
	})
}

func reportsWhatIsLeftOut(p *pair) {
	plain, taken := p.topic("plain", 2, "unclean.leader.election.enable=true"), p.topic("taken", 1)
	p.write(plain, "0", "1", "2")
	_, err := p.ikada.Admin.CreateTopic(p.t.Context(), 1, 1, nil, taken)
	require.NoError(p.t, err)
	secret := p.topic("secret", 1)
	p.kafka.addACLs(p.t, literalACLs().Deny("User:"+linkUser).DenyHosts("*").Topics(secret).Operations(kadm.OpRead, kadm.OpDescribeConfigs))
	want := []string{
		"topic " + taken + ": this cluster has a topic", "unclean.leader.election.enable=true of topic " + plain,
		secret + "-0.*may not read the topic", "the settings of topic " + secret + ": the link's user lacks DescribeConfigs",
	}
	old := p.name + "-old"
	if p.kafka.isOldest() { // In KRaft mode, no release writes an old format.
		p.topic("old", 1, "message.format.version=0.10.2")
		p.send(p.producer(p.kafka.Bed, kgo.DisableIdempotentWrite()), old, 0, "from 2017")
		want = append(want, old+"-0.*message format 1", "a setting of topic "+old+".*message.format.version", "users: no API gives out their passwords")
	} else {
		p.kafka.addUser(p.t, "alice")
		want = append(want, `user "alice": no API gives out its password`)
	}

	plan := p.create("--dry-run")
	for _, pattern := range want {
		assert.Regexp(p.t, pattern, strings.Join(plan.LeftOut, "\n"))
	}
	size := len(slices.Concat(p.batches(p.t, p.kafka.Bed, plain, 0, bounds{End: 3})...))
	assert.Contains(p.t, plan.Topics, admin.PlannedTopic{Topic: plain, Partitions: 2, Records: 3, Bytes: int64(size)})
	topics, err := p.ikada.Admin.ListTopics(p.t.Context())
	require.NoError(p.t, err)
	assert.Equal(p.t, []string{taken}, topics.Names())

	p.create()
	p.requireSame(plain)
	p.awaitProblem("may not read the topic")
	if p.kafka.isOldest() {
		p.awaitProblem(old + "-0.*message format 1")
	}
}
