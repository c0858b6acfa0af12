package integration_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

const (
	linkName  = "move"
	quickSync = "cluster.link.sync.interval.ms=100"
)

// linked is a cluster that mirrors another.
type linked struct {
	adminClient
	source adminClient
}

// twoClusters starts a source and a cluster that is to mirror it, both with the settings.
func twoClusters(t *testing.T, sources, mirrors int32, settings ...string) linked {
	settings = append(settings, quickSync)
	return linked{newCluster(t, mirrors, settings...).adminClient(), newCluster(t, sources, settings...).adminClient()}
}

func (l linked) request() admin.LinkRequest {
	return admin.LinkRequest{Name: linkName, Source: l.source.brokers.Addrs()}
}

func (l linked) create() admin.LinkPlan {
	l.t.Helper()
	plan, err := l.ikada.CreateLink(testContext(l.t), l.request())
	require.NoError(l.t, err)
	return plan
}

func (l linked) setPaused(paused bool) {
	l.t.Helper()
	require.NoError(l.t, l.ikada.AlterLink(testContext(l.t), admin.LinkRequest{Name: linkName, Paused: &paused}))
	if paused { // Each broker reports on a link only once its runner has been replaced.
		l.await("every partition is paused", func(link admin.Link) bool {
			return allPartitions(link, func(p admin.MirrorPartition) bool { return p.State != admin.MirrorWaiting && p.End >= 0 })
		})
	}
}

func (l linked) await(what string, holds func(admin.Link) bool) (last admin.Link) {
	l.t.Helper()
	defer func() {
		if l.t.Failed() {
			l.t.Logf("the link at last: %+v", last)
		}
	}()
	eventually.NoError(l.t, func(ctx context.Context) error {
		links, err := l.ikada.Links(ctx, admin.LinkQuery{Name: linkName, Partitions: true})
		if err != nil {
			return err
		}
		if last = links[0]; !holds(last) {
			return fmt.Errorf("not yet: %s", what)
		}
		return nil
	})
	return last
}

func allPartitions(link admin.Link, holds func(admin.MirrorPartition) bool) bool {
	return !slices.ContainsFunc(link.Mirrors, func(topic admin.MirrorTopic) bool {
		return slices.ContainsFunc(topic.Partitions, func(p admin.MirrorPartition) bool { return !holds(p) })
	})
}

func (l linked) awaitLinkProblem(text string) {
	l.t.Helper()
	l.await("a problem says "+text, func(link admin.Link) bool { return strings.Contains(strings.Join(link.Problems, "\n"), text) })
}

// bounds returns the start and end offsets of a topic's partitions.
func (o adminClient) bounds(ctx context.Context, topic string) (map[int32][2]int64, error) {
	starts, startErr := o.kafka.ListStartOffsets(ctx, topic)
	ends, endErr := o.kafka.ListEndOffsets(ctx, topic)
	for _, err := range []error{startErr, endErr, starts.Error(), ends.Error()} {
		if err != nil {
			return nil, err
		}
	}
	bounds := map[int32][2]int64{}
	starts.Each(func(start kadm.ListedOffset) {
		bounds[start.Partition] = [2]int64{start.Offset, ends[topic][start.Partition].Offset}
	})
	return bounds, nil
}

// awaitCopied waits until the mirrors of the topics start and end where their sources do.
func (l linked) awaitCopied(topics ...string) {
	l.t.Helper()
	for _, topic := range topics {
		eventually.NoError(l.t, func(ctx context.Context) error {
			want, err := l.source.bounds(ctx, topic)
			if err != nil {
				return err
			}
			if got, err := l.bounds(ctx, topic); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				links, _ := l.ikada.Links(ctx, admin.LinkQuery{})
				return fmt.Errorf("%s has the bounds %v (%v), and its source %v: %+v", topic, got, err, want, links) //nolint:errorlint // It may be nil.
			}
			return nil
		})
	}
}

// batches returns all of a partition's batches that have records, with their leader epochs cleared.
func (o adminClient) batches(topic string, partition int32) (all []batch.Batch) {
	o.t.Helper()
	eventually.NoError(o.t, func(ctx context.Context) error {
		bounds, err := o.bounds(ctx, topic)
		if err != nil {
			return err
		}
		conn := o.dial(o.partitions(topic)[partition].Leader)
		defer conn.Close()
		all = nil
		for next := bounds[partition][0]; next < bounds[partition][1]; {
			request := fetchRequest(topic, next)
			request.Topics[0].Partitions[0].Partition = partition
			answer := conn.fetch(request)[0]
			if len(answer.RecordBatches) == 0 {
				return fmt.Errorf("no records at offset %d, and the error code %d", next, answer.ErrorCode)
			}
			for b, rest, err := batch.Next(answer.RecordBatches); err == nil; b, rest, err = batch.Next(rest) {
				if b.AssignOffsets(b.BaseOffset(), 0); b.Count() > 0 {
					all = append(all, b)
				}
				next = b.LastOffset() + 1
			}
		}
		return nil
	})
	return all
}

// requireSame waits for a topic to be copied, and compares every byte of it.
func (l linked) requireSame(topic string) {
	l.t.Helper()
	l.awaitCopied(topic)
	for _, p := range l.source.partitions(topic) {
		require.Equal(l.t, l.source.batches(topic, p.Partition), l.batches(topic, p.Partition), "partition %d", p.Partition)
	}
}

func (l linked) verify() admin.Verification {
	l.t.Helper()
	var result admin.Verification
	request := admin.VerifyRequest{Name: linkName, Job: rand.Uint64()}
	eventually.True(l.t, "the comparison is done", func() bool {
		var err error
		result, err = l.ikada.VerifyLink(testContext(l.t), request)
		require.NoError(l.t, err)
		return result.Done
	})
	return result
}

// end promotes the link or fails it over, and waits until every partition takes writes.
func (l linked) end(failover bool) admin.Link {
	l.t.Helper()
	eventually.NoError(l.t, func(ctx context.Context) error {
		stop, err := l.ikada.StopLink(testContext(l.t), admin.StopRequest{Name: linkName, Failover: failover})
		if err == nil && len(stop.Obstacles) > 0 {
			return fmt.Errorf("the obstacles are %q", stop.Obstacles)
		}
		require.Empty(l.t, stop.Warnings)
		return err
	})
	return l.await("every partition takes writes", func(link admin.Link) bool {
		return allPartitions(link, func(p admin.MirrorPartition) bool {
			return p.State == admin.MirrorPromoted || p.State == admin.MirrorFailedOver
		})
	})
}

// writeTo produces values to a partition, each in a batch of its own. A value of the form KEY=VALUE has a key, and KEY= is a tombstone.
func writeTo(t testing.TB, client *kgo.Client, topic string, partition int32, values ...string) {
	t.Helper()
	for _, value := range values {
		record := &kgo.Record{Topic: topic, Partition: partition, Value: []byte(value)}
		if key, rest, keyed := strings.Cut(value, "="); keyed {
			if record.Key, record.Value = []byte(key), []byte(rest); rest == "" {
				record.Value = nil
			}
		}
		require.NoError(t, client.ProduceSync(testContext(t), record).FirstErr())
	}
}

func (c *cluster) writer(options ...kgo.Opt) *kgo.Client {
	return c.client(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
}

func (c *cluster) writeValues(topic string, values ...string) {
	c.t.Helper()
	client := c.writer()
	defer client.Close()
	writeTo(c.t, client, topic, 0, values...)
}

// beginWriting opens a transaction that has written the values to partition 0.
func (c *cluster) beginWriting(id, topic string, values ...string) (end func(kgo.TransactionEndTry)) {
	c.t.Helper()
	client := c.writer(kgo.TransactionalID(id), kgo.TransactionTimeout(10*testTimeout))
	require.NoError(c.t, client.BeginTransaction())
	writeTo(c.t, client, topic, 0, values...)
	return func(try kgo.TransactionEndTry) { require.NoError(c.t, client.EndTransaction(testContext(c.t), try)) }
}

// committedValues reads count values with read_committed.
func (c *cluster) committedValues(topic string, count int) (values []string) {
	c.t.Helper()
	for _, record := range c.consume(topic, count, kgo.FetchIsolationLevel(kgo.ReadCommitted())) {
		values = append(values, string(record.Value))
	}
	return values
}

func (o adminClient) commitOffset(group, topic string, offset int64) {
	o.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: 7, Metadata: "of " + group})
	eventually.NoError(o.t, func(ctx context.Context) error { return o.kafka.CommitAllOffsets(ctx, group, offsets) })
}

func (o adminClient) awaitOffset(group, topic string, want int64) (found kadm.OffsetResponse) {
	o.t.Helper()
	eventually.NoError(o.t, func(ctx context.Context) error {
		offsets, err := o.kafka.FetchOffsets(ctx, group)
		var ok bool
		if found, ok = offsets.Lookup(topic, 0); err == nil && (!ok || found.At != want) {
			return fmt.Errorf("%s has the offsets %v, and not %d", group, offsets, want)
		}
		return err
	})
	return found
}

// overrides returns the settings that are set on a topic itself.
func (o adminClient) overrides(topic string) map[string]string {
	o.t.Helper()
	described, err := o.kafka.DescribeTopicConfigs(testContext(o.t), topic)
	require.NoError(o.t, err)
	overrides := map[string]string{}
	for _, config := range described[0].Configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			overrides[config.Key] = config.MaybeValue()
		}
	}
	return overrides
}

func (o adminClient) deleteBefore(topic string, offset int64) error {
	o.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	deleted, err := o.kafka.DeleteRecords(testContext(o.t), offsets)
	require.NoError(o.t, err)
	return deleted.Error()
}
