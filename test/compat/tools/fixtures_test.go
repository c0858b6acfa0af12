//go:build compat

package tools_test

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// filledAt is the time of the first record that fill writes. Each later one is a second younger.
var filledAt = time.Now().Add(-time.Hour).Truncate(time.Second)

// fill writes records to partition 0.
func (s *shell) fill(topic string, count int) {
	s.write(s.Client(s.t, kgo.RecordPartitioner(kgo.ManualPartitioner())), topic, count)
}

func (s *shell) write(client *kgo.Client, topic string, count int) {
	var records []*kgo.Record
	for i := range count {
		records = append(records, &kgo.Record{
			Topic: topic, Value: fmt.Appendf(nil, "record-%d", i), Timestamp: filledAt.Add(time.Duration(i) * time.Second),
		})
	}
	require.NoError(s.t, client.ProduceSync(s.t.Context(), records...).FirstErr())
}

// awaitPartition waits until partition 0 passes a check. It asks anew each time, past any cache.
func (s *shell) awaitPartition(topic string, check func(*assert.CollectT, kadm.PartitionDetail)) {
	s.t.Helper()
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		listed, err := s.Admin.ListTopics(s.t.Context(), topic)
		require.NoError(c, err)
		require.NoError(c, listed.Error())
		check(c, listed[topic].Partitions[0])
	})
}

// awaitReplicas waits until partition 0 has these replicas alone, all in sync.
func (s *shell) awaitReplicas(topic string, replicas ...int32) {
	s.t.Helper()
	s.awaitPartition(topic, func(c *assert.CollectT, p kadm.PartitionDetail) {
		assert.Equal(c, replicas, p.Replicas)
		assert.ElementsMatch(c, replicas, p.ISR)
	})
}

// place reassigns partition 0 to these replicas.
func (s *shell) place(topic string, replicas ...int32) {
	moved, err := s.Admin.AlterPartitionAssignments(s.t.Context(), kadm.AlterPartitionAssignmentsReq{topic: {0: replicas}})
	require.NoError(s.t, err)
	require.NoError(s.t, moved.Error())
	s.awaitReplicas(topic, replicas...)
}

// awaitSetting waits until the only resource that describe returns has a value in force.
func (s *shell) awaitSetting(describe func() (kadm.ResourceConfigs, error), key, want string) {
	s.t.Helper()
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		described, err := describe()
		require.NoError(c, err)
		require.Len(c, described, 1)
		require.NoError(c, described[0].Err)
		values := map[string]string{}
		for _, config := range described[0].Configs {
			values[config.Key] = config.MaybeValue()
		}
		assert.Equal(c, want, values[key], key)
	})
}

func (s *shell) awaitTopicSetting(topic, key, want string) {
	s.t.Helper()
	s.awaitSetting(func() (kadm.ResourceConfigs, error) { return s.Admin.DescribeTopicConfigs(s.t.Context(), topic) }, key, want)
}

func (s *shell) awaitBrokerSetting(broker int32, key, want string) {
	s.t.Helper()
	s.awaitSetting(func() (kadm.ResourceConfigs, error) { return s.Admin.DescribeBrokerConfigs(s.t.Context(), broker) }, key, want)
}
