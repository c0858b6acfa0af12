package decide

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// alter takes edits such as key=value, key+=item, key-=item, and a key alone to delete it.
func (f *fixture) alter(resource metadata.Resource, edits ...string) error {
	change := ConfigChange{Resource: resource}
	for _, text := range edits {
		edit := ConfigEdit{Key: text, Op: kmsg.IncrementalAlterConfigOpDelete}
		for op, sign := range []string{kmsg.IncrementalAlterConfigOpSet: "=", kmsg.IncrementalAlterConfigOpAppend: "+=", kmsg.IncrementalAlterConfigOpSubtract: "-="} {
			if key, value, found := strings.Cut(text, sign); found && sign != "" {
				edit = ConfigEdit{key, kmsg.IncrementalAlterConfigOp(op), value}
			}
		}
		change.Edits = append(change.Edits, edit)
	}
	return alterResource(f.Draft, change)
}

func TestEditsOfSettings(t *testing.T) {
	topic, broker := topicResource("t"), brokerResource(1)
	const throttled = "leader.replication.throttled.replicas"
	for _, test := range []struct {
		resource metadata.Resource
		edits    []string
		want     string
		refusal  *kerr.Error
	}{
		{topic, []string{"retention.ms= 010 "}, "retention.ms=10", nil},
		{topic, []string{"retention.ms=1", "retention.ms", "never.set"}, "", nil},
		{topic, []string{"cleanup.policy+=compact,delete"}, "cleanup.policy=delete,compact", nil},
		{topic, []string{"cleanup.policy=compact,delete", "cleanup.policy-= Delete"}, "cleanup.policy=compact", nil},
		{topic, []string{throttled + "+=0:1, 1:2"}, throttled + "=0:1,1:2", nil},
		{topic, []string{throttled + "=*,0:1"}, "", kerr.InvalidConfig},
		{topic, []string{throttled + "=1"}, "", kerr.InvalidConfig},
		{topic, []string{throttled + "=" + strings.Repeat("0:1,", 10_000)}, "", kerr.InvalidConfig},
		{topic, []string{"cleanup.policy-=delete"}, "", kerr.InvalidConfig},
		{topic, []string{"retention.ms+=1"}, "", kerr.InvalidConfig},
		{topic, []string{"retention.ms=1", "segment.bytes=soon"}, "", kerr.InvalidConfig},
		{topicResource("missing"), []string{"retention.ms=1"}, "", kerr.UnknownTopicOrPartition},
		{broker, []string{"log.retention.hours=2"}, "log.retention.hours=2", nil},
		{broker, []string{"leader.replication.throttled.rate=5"}, "leader.replication.throttled.rate=5", nil},
		{broker, []string{"min.insync.replicas=2"}, "", kerr.InvalidConfig},
		{broker, []string{"cluster.balance.enable=true"}, "", kerr.InvalidConfig},
		{broker, []string{"log.retention.ms=soon"}, "", kerr.InvalidRequest},
		{broker, []string{"num.io.threads=4"}, "", kerr.InvalidConfig},
		{broker, []string{"log.retention.sm=4"}, "", kerr.InvalidConfig},
		{broker, []string{"log.cleaner.min.compaction.lag.ms=9", "log.cleaner.max.compaction.lag.ms=1"}, "", kerr.InvalidConfig},
		{brokerResource(9), []string{"log.retention.ms=1"}, "", kerr.InvalidRequest},
		{metadata.Resource{Kind: metadata.BrokerResource, Name: "01"}, []string{"log.retention.ms=1"}, "", kerr.InvalidRequest},
		{clusterDefaults, []string{"cluster.balance.enable=TRUE"}, "cluster.balance.enable=true", nil},
		{clusterDefaults, []string{"num.partitions=3"}, "", kerr.InvalidRequest},
	} {
		f := newFixture(t, 1)
		f.partitionOn([]int32{1})
		if err := f.alter(test.resource, test.edits...); test.refusal != nil {
			require.ErrorIs(t, err, test.refusal, "%.100v", test.edits)
		} else {
			require.NoError(t, err)
		}
		got := map[string]string{}
		maps.Copy(got, f.image.Overrides(test.resource))
		require.Equal(t, pairs(strings.Fields(test.want)), got, "%.100v", test.edits)
	}
}

func groupResource(id string) metadata.Resource {
	return metadata.Resource{Kind: metadata.GroupResource, Name: id}
}

func TestOverridesOfGroups(t *testing.T) {
	const earliest = "share.auto.offset.reset=earliest"
	f := newFixtureAt(t, version.LevelAddedSettings, 1, "group.share.max.delivery.count.limit=20")
	f.partitionOn([]int32{1})
	require.NoError(t, f.alter(groupResource("t"), earliest, "share.delivery.count.limit=020"))
	require.Equal(t, pairs([]string{earliest, "share.delivery.count.limit=20"}), f.image.GroupOverrides("t"))
	require.Empty(t, f.image.Overrides(topicResource("t")), "a topic of the same name")

	for _, edit := range []string{
		"share.delivery.count.limit=21", "retention.ms=1", "share.isolation.level+=x",
		"errors.deadletterqueue.topic.name=__a", "errors.deadletterqueue.topic.name=a/b",
	} {
		require.ErrorIs(t, f.alter(groupResource("t"), edit), kerr.InvalidConfig, edit)
	}
	require.ErrorIs(t, f.alter(groupResource(""), earliest), kerr.InvalidRequest)
	require.ErrorIs(t, f.alter(groupResource(strings.Repeat("g", maxGroupIDBytes+1)), earliest), kerr.InvalidRequest)

	var others []metadata.Record
	for i, values := 1, pairs([]string{earliest}); i < maxConfiguredGroups; i++ {
		others = append(others, metadata.Record{Config: &metadata.Config{Resource: groupResource(strconv.Itoa(i)), Values: values}})
	}
	f.write(others...)
	require.ErrorIs(t, f.alter(groupResource("more"), earliest), kerr.PolicyViolation)
	require.NoError(t, f.alter(groupResource("t"), "share.delivery.count.limit"))
	require.NoError(t, f.alter(groupResource("t"), "share.auto.offset.reset"))
	require.NoError(t, f.alter(groupResource("more"), earliest))
}

func TestAddedOverridesNeedTheirLevel(t *testing.T) {
	for resource, edits := range map[metadata.Resource][]string{
		groupResource("g"): {"consumer.session.timeout.ms=50000"},
		topicResource("t"): {"errors.deadletterqueue.group.enable=false", "cleanup.policy=", "compression.zstd.level=6", "retention.bytes=-2"},
		clusterDefaults:    {"errors.deadletterqueue.topic.name.prefix=dead.", "compression.gzip.level=-1", "compression.lz4.level=9", "compression.zstd.level=3"},
	} {
		before, after := newFixtureAt(t, version.LevelAddedSettings-1, 1), newFixtureAt(t, version.LevelAddedSettings, 1)
		before.partitionOn([]int32{1})
		after.partitionOn([]int32{1})
		for _, edit := range edits {
			require.ErrorContains(t, before.alter(resource, edit), "needs cluster level 3", edit)
			require.NoError(t, after.alter(resource, edit))
		}
	}
}

func TestSubtractingMindsTheCaseOnlyWhereTheSettingDoes(t *testing.T) {
	const tags = "streams.rack.aware.assignment.tags"
	f := newFixtureAt(t, version.LevelAddedSettings, 1)
	require.NoError(t, f.alter(groupResource("g"), tags+"=Zone,zone,Row", tags+"-=Zone, row"))
	require.Equal(t, "zone,Row", f.image.GroupOverrides("g")[tags])

	f.partitionOn([]int32{1})
	require.NoError(t, f.alter(topicResource("t"), "cleanup.policy=Compact, DELETE", "cleanup.policy-=Delete"))
	require.Equal(t, "compact", f.image.Overrides(topicResource("t"))["cleanup.policy"])
}

func TestTheControllersFileDoesNotDecideWhetherABrokerStaysReachable(t *testing.T) {
	const limit, list = "max.connections.per.ip=0", "max.connections.per.ip.overrides="
	f := newFixtureAt(t, version.LevelAddedSettings, 2, list+"10.0.0.1:5")
	require.ErrorIs(t, f.alter(brokerResource(2), limit), kerr.InvalidRequest)
	require.ErrorIs(t, f.alter(clusterDefaults, limit), kerr.InvalidRequest)
	require.NoError(t, f.alter(clusterDefaults, list+"10.0.0.1:5"))
	require.NoError(t, f.alter(brokerResource(2), limit))
	require.ErrorIs(t, f.alter(clusterDefaults, list+"10.0.0.1:0"), kerr.InvalidRequest)
}
