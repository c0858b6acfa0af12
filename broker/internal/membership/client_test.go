package membership

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/metadata"
)

func TestEachRequestIsAppliedOnItsCallerWhenItReturns(t *testing.T) {
	t.Parallel()
	_, others := splitController(startAll(newMachines(t, 3, endlessSession)...))
	m, ctx := others[0], deadline(t)
	client, id, epoch := m.Controller(), m.brokerID(), m.Lifecycle.Registered().Epoch

	results, err := client.CreateTopics(ctx, []decide.NewTopic{
		{Name: "orders", Partitions: -1, ReplicationFactor: -1, Assignment: [][]int32{{id, others[1].brokerID()}}},
		{Name: "not \xff text", Partitions: 1, ReplicationFactor: 1},
	}, false)
	require.NoError(t, err)
	require.ErrorIs(t, results[1].Refusal, kerr.InvalidTopicException)
	key := metadata.TopicIDPartition{Topic: results[0].ID}

	require.NoError(t, client.AlterPartition(ctx, id, epoch, []metadata.ISRChange{{Key: key, Members: []metadata.ISRMember{{Broker: id, BrokerEpoch: epoch}}}}))
	require.Equal(t, []int32{id}, m.Image().Partition(key).ISR)
	require.NoError(t, client.ReportLost(ctx, id, epoch, []metadata.TopicIDPartition{key}))
	require.Positive(t, m.Image().Partition(key).LeaderEpoch)
	require.ErrorIs(t, client.ReportLost(ctx, id, epoch-1, nil), kerr.StaleBrokerEpoch)

	first, count, err := client.AllocateProducerIDs(ctx, id, epoch)
	require.NoError(t, err)
	require.Equal(t, first+int64(count), m.Image().Cluster().NextProducerID)

	results, err = client.DeleteTopics(ctx, []decide.TopicRef{{Name: "nothing"}, {Name: "orders"}})
	require.NoError(t, err)
	require.ErrorIs(t, results[0].Refusal, kerr.UnknownTopicOrPartition)
	require.Equal(t, key.Topic, results[1].ID)
	require.NoError(t, client.ConfirmDeleted(ctx, id, epoch, []metadata.TopicID{key.Topic}))
	require.Equal(t, []int32{others[1].brokerID()}, m.Image().DeletedTopic(key.Topic).Pending)
}

func TestRequestsCutOffByAFailoverReportTheirOwnSuccess(t *testing.T) {
	t.Parallel()
	leader, others := splitController(startAll(newMachines(t, 3)...))
	client, ctx := others[0].Controller(), deadline(t)
	var callers errgroup.Group
	for caller := range 8 {
		callers.Go(func() error {
			for round := range 5 {
				name := fmt.Sprintf("t-%d-%d", caller, round)
				created, err := client.CreateTopics(ctx, []decide.NewTopic{{Name: name, Partitions: 1, ReplicationFactor: 3}}, false)
				if err != nil {
					return err
				}
				deleted, err := client.DeleteTopics(ctx, []decide.TopicRef{{Name: name}})
				if err != nil {
					return err
				}
				if created[0].Refusal != nil || deleted[0].Refusal != nil {
					return fmt.Errorf("%s: created %+v, deleted %+v", name, created, deleted)
				}
			}
			return nil
		})
	}
	eventually.True(t, "requests are under way", func() bool { return len(slices.Collect(leader.Image().DeletedTopics())) > 0 })
	leader.kill()
	require.NoError(t, callers.Wait())
	require.Len(t, slices.Collect(others[0].Image().DeletedTopics()), 40)
	require.Empty(t, slices.Collect(others[0].Image().Topics()))
}
