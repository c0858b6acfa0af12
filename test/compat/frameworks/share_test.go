//go:build compat

package frameworks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/testrequest"
	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func TestJavaShareConsumersFinishEveryRecordWhileBrokersAreKilled(t *testing.T) {
	const group, letters, partitions = "workers", "dlq.jobs", 3
	java := drivers.JavaArgs(t, drivers.Java4, "ShareWorker")
	bed := startBed(t)
	jobs, client := newTopic(t, bed, "jobs", partitions), bed.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	_, err := bed.Admin.CreateTopic(t.Context(), 1, 3, map[string]*string{"errors.deadletterqueue.group.enable": new("true")}, letters)
	require.NoError(t, err)
	configured, err := client.Request(t.Context(), &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, Configs: []kmsg.AlterConfigsRequestResourceConfig{
			{Name: "share.auto.offset.reset", Value: new("earliest")},
			{Name: "errors.deadletterqueue.topic.name", Value: new(letters)},
			{Name: "errors.deadletterqueue.copy.record.enable", Value: new("true")},
		},
	}}})
	require.NoError(t, err)
	require.Empty(t, testrequest.ErrorCodes(configured))
	for range 2 {
		startJava(t, append(java, bed.Bootstrap(), group, jobs))
	}

	want, written := map[string]string{}, 0
	work := func() {
		var records []*kgo.Record
		for i := range 20 * partitions {
			key, value := fmt.Sprint(written), []string{"accept", "reject", "retry", "renew", "release"}[i%5]
			records, written = append(records, &kgo.Record{Topic: jobs, Partition: int32(i % partitions), Key: []byte(key), Value: []byte(value)}), written+1
			if cause, dies := map[string]string{"reject": "Offset rejected by client.", "release": "Offset delivery count exceeded the threshold."}[value]; dies {
				want[key] = cause
			}
		}
		require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
		testbed.Eventually(t, func(c *assert.CollectT) {
			request := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
			described, err := request.RequestWith(t.Context(), client)
			require.NoError(c, err)
			require.Len(c, described.Groups[0].Topics, 1)
			require.Len(c, described.Groups[0].Topics[0].Partitions, partitions)
			for _, p := range described.Groups[0].Topics[0].Partitions {
				assert.EqualValues(c, written/partitions, p.StartOffset)
			}
		})
	}
	work()
	for _, broker := range bed.Brokers() {
		require.NoError(t, broker.Kill())
		work()
		require.NoError(t, broker.Start(t.Context()))
	}

	got := map[string]string{}
	for _, letter := range bed.Stored(t, letters) {
		got[string(letter.Key)] = string(letter.Headers[len(letter.Headers)-1].Value)
	}
	require.Equal(t, want, got)
}
