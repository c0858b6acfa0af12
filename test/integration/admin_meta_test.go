package integration_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestMetadataIsShownUnderZooKeepersPaths(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	o, ctx := c.adminClient(), testContext(t)
	c.createTopic("t", 1, "retention.ms=5000000")
	c.fill("t", 1)
	o.commit("a/b")
	member := c.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
	require.NoError(t, member.PollFetches(ctx).Err())
	memberID, _ := member.GroupMetadata()

	root, err := o.ikada.Meta(ctx, "/", admin.AllLevels)
	require.NoError(t, err)
	data := maps.Collect(root.Walk("/"))
	for path, want := range map[string]string{
		"/controller":                          `{"brokerid":1}`,
		"/brokers/topics/t/partitions/0/state": `{"leader":1,"leader_epoch":0,"partition_epoch":0,"isr":[1],"eligible":[],"min_isr":1}`,
		"/config/topics/t":                     `{"config":{"retention.ms":"5000000"}}`,
		"/admin/reassign_partitions":           `{"version":1,"partitions":[]}`,
		"/consumers/a%2Fb/offsets/t/0":         `7`,
		"/consumers/g/owners/t/0":              `"` + memberID + `"`,
	} {
		require.JSONEq(t, want, string(data[path].Data), path)
		node, err := o.ikada.Meta(ctx, path+"/", 0)
		require.NoError(t, err)
		require.Equal(t, data[path], node)
	}
	require.Contains(t, string(data["/brokers/ids/1"].Data), c.addr(1))
	topics, err := o.ikada.Meta(ctx, "/brokers/topics", 1)
	require.NoError(t, err)
	require.Len(t, topics.Children, 2)
	require.Empty(t, topics.Children[1].Children)
	_, err = o.ikada.Meta(ctx, "/brokers/ids/2", 0)
	require.ErrorIs(t, err, admin.ErrNoNode)
}

func TestAWatchReportsEachKindOfChange(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	o := c.adminClient()
	ctx, cancel := context.WithCancel(testContext(t))
	events := make(chan string, 10)
	var watcher errgroup.Group
	watcher.Go(func() error {
		defer close(events)
		return c.adminClient().ikada.Watch(ctx, "/config/topics", func(e admin.Event) error {
			events <- e.Kind + " " + e.Path + " " + string(e.Data)
			return nil
		})
	})
	require.Equal(t, "present /config/topics ", <-events)
	c.createTopic("t", 1)
	require.Equal(t, `created /config/topics/t {"config":{}}`, <-events)
	o.alterTopic("t", "retention.ms=1")
	require.Equal(t, `changed /config/topics/t {"config":{"retention.ms":"1"}}`, <-events)
	_, err := o.kafka.DeleteTopic(ctx, "t")
	require.NoError(t, err)
	require.Equal(t, "deleted /config/topics/t ", <-events)
	cancel()
	require.ErrorIs(t, watcher.Wait(), context.Canceled)
}

func TestThePrivateAPIIsUnlistedAndRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	conn := newCluster(t, 1).dial(1)
	require.NotContains(t, slices.Collect(maps.Keys(advertised(conn))), admin.Key)
	for _, test := range []struct {
		operation admin.Operation
		body      string
		want      *kerr.Error
	}{
		{"defragment", `{}`, kerr.UnsupportedVersion},
		{admin.OpPlan, `{"dryRun":true}`, kerr.InvalidRequest},
		{admin.OpPlan, `{`, kerr.InvalidRequest},
		{admin.OpPlan, `{"topic":"missing","replicationFactor":1}`, kerr.UnknownTopicOrPartition},
		{admin.OpPlan, `{"drain":[1]}`, kerr.InvalidRequest},
		{admin.OpExecute, `{"moves":[{"topic":"t","to":[1]}]}`, kerr.InvalidRequest},
		{admin.OpDecommission, `{"broker":1,"throttle":-1}`, kerr.InvalidRequest},
	} {
		requireCode(t, test.want, call[*admin.Response](conn, &admin.Request{Operation: test.operation, Body: []byte(test.body)}).ErrorCode, test)
	}
}
