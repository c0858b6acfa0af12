package decide

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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
