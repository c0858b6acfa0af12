//go:build compat

package links_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// pair is one test's view of Kafka and of its own Ikada broker. Its link, and the topics and groups of that link, begin with its name.
type pair struct {
	t     *testing.T
	name  string
	kafka *source
	ikada *testbed.Bed
}

func newPair(t *testing.T, kafka *source, name string) *pair {
	ikada := &testbed.Bed{Cluster: harness.Run(t, harness.Options{Brokers: 1, Settings: map[string]string{
		"cluster.link.sync.interval.ms": "200", "cluster.secret.file": writeFile(t, secret.New()),
		"authorizer.class.name": "standard", "super.users": "User:ANONYMOUS", "offsets.topic.num.partitions": "1",
		"log.retention.hours": "1", "log.retention.check.interval.ms": "100",
	}})}
	ikada.Admin = kadm.NewClient(ikada.Client(t))
	return &pair{t, name, kafka, ikada}
}

// try runs `ikada link COMMAND NAME`, and returns its standard output. Its error includes all that was printed.
func (p *pair) try(command string, flags ...string) ([]byte, error) {
	binary, err := harness.IkadaBinary()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(p.t.Context(), testbed.Timeout)
	defer cancel()
	run := harness.Command(ctx, binary, append([]string{"link", command, p.name, "-b", p.ikada.Bootstrap(), "-o", "json"}, flags...)...)
	var stderr strings.Builder
	run.Stderr = &stderr
	stdout, err := run.Output()
	if err != nil {
		err = fmt.Errorf("ikada link %s: %w: %s%s", command, err, stdout, &stderr)
	}
	return stdout, err
}

func (p *pair) run(command string, flags ...string) []byte {
	p.t.Helper()
	stdout, err := p.try(command, flags...)
	require.NoError(p.t, err)
	return stdout
}

func (p *pair) create(flags ...string) (plan admin.LinkPlan) {
	p.t.Helper()
	flags = append(flags, "--source", p.kafka.secured, "--source-config", writeFile(p.t, p.kafka.login), "--topics", p.name+".*", "--groups", p.name+".*")
	require.NoError(p.t, json.Unmarshal(p.run("create", flags...), &plan))
	return plan
}

func (p *pair) awaitLink(check func(*assert.CollectT, admin.Link)) {
	p.t.Helper()
	testbed.Eventually(p.t, func(c *assert.CollectT) {
		stdout, err := p.try("describe", "--partitions")
		require.NoError(c, err)
		var link admin.Link
		require.NoError(c, json.Unmarshal(stdout, &link))
		check(c, link)
	})
}

func (p *pair) awaitProblem(pattern string) {
	p.t.Helper()
	p.awaitLink(func(c *assert.CollectT, link admin.Link) {
		assert.Regexp(c, pattern, strings.Join(link.Problems, "\n"))
	})
}

// pause also restarts the broker, so that no fetch of the link is outstanding afterwards.
func (p *pair) pause() {
	p.run("pause")
	require.NoError(p.t, p.ikada.Broker(1).Restart(p.t.Context()))
}

// verify requires that the link has no problem and no difference, once its partitions copy.
func (p *pair) verify() {
	p.t.Helper()
	p.awaitLink(func(c *assert.CollectT, link admin.Link) {
		assert.Empty(c, link.Problems)
		assert.Zero(c, link.Lag.Unknown)
	})
	p.run("verify")
}

// topic creates a topic in Kafka, with settings of the form KEY=VALUE, and waits for its leaders.
func (p *pair) topic(suffix string, partitions int32, settings ...string) string {
	p.t.Helper()
	name, configs := p.name+"-"+suffix, map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	testbed.Eventually(p.t, func(c *assert.CollectT) { // An earlier topic of that name may not be gone yet.
		_, err := p.kafka.Admin.CreateTopic(p.t.Context(), partitions, 1, configs, name)
		assert.NoError(c, err)
	})
	testbed.Eventually(p.t, func(c *assert.CollectT) { assert.Len(c, p.bounds(c, p.kafka.Bed, name), int(partitions)) })
	return name
}

// uncompacted overrides the default of Kafka's broker.
const uncompacted = "cleanup.policy=delete"

func (p *pair) producer(bed *testbed.Bed, options ...kgo.Opt) *kgo.Client {
	return bed.Client(p.t, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ManualFlushing())...)
}

// send writes one batch, in which each value is its own key.
func (p *pair) send(producer *kgo.Client, topic string, partition int32, values ...string) {
	p.t.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: []byte(value), Value: []byte(value)})
	}
	p.sendRecords(producer, records...)
}

func (p *pair) sendRecords(producer *kgo.Client, records ...*kgo.Record) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), testbed.Timeout)
	defer cancel()
	sent := kgo.AbortingFirstErrPromise(producer)
	for _, record := range records {
		producer.Produce(ctx, record, sent.Promise())
	}
	require.NoError(p.t, producer.Flush(ctx))
	require.NoError(p.t, sent.Err())
}

// write sends one batch to partition 0 in Kafka.
func (p *pair) write(topic string, values ...string) {
	p.t.Helper()
	producer := p.producer(p.kafka.Bed)
	defer producer.Close()
	p.send(producer, topic, 0, values...)
}

// read returns the first values of a mirror that a read_committed consumer gets.
func (p *pair) read(topic string, count int) (values []string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), testbed.Timeout)
	defer cancel()
	consumer := p.ikada.Client(p.t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	for len(values) < count {
		fetches := consumer.PollFetches(ctx)
		require.NoError(p.t, fetches.Err(), "after %q", values)
		fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
	}
	return values
}

// bounds are a partition's log start offset, last stable offset and high watermark.
type bounds struct{ Start, Stable, End int64 }

func (p *pair) bounds(c require.TestingT, bed *testbed.Bed, topic string) map[int32]bounds {
	list := func(how func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]kadm.ListedOffset {
		listed, err := how(p.t.Context(), topic)
		require.NoError(c, err)
		require.NoError(c, listed.Error())
		return listed[topic]
	}
	starts, stable, all := list(bed.Admin.ListStartOffsets), list(bed.Admin.ListCommittedOffsets), map[int32]bounds{}
	for partition, end := range list(bed.Admin.ListEndOffsets) {
		all[partition] = bounds{starts[partition].Offset, stable[partition].Offset, end.Offset}
	}
	return all
}

// batches returns the batches of a partition that have records, with their leader epochs cleared.
func (p *pair) batches(c require.TestingT, bed *testbed.Bed, topic string, partition int32, within bounds) (all []batch.Batch) {
	client := bed.Client(p.t)
	defer client.Close()
	for next := within.Start; next < within.End; {
		request, asked := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, next, 1<<20
		request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
		response, err := client.SeedBrokers()[0].Request(p.t.Context(), admin.FetchByName{FetchRequest: request})
		require.NoError(c, err)
		answer := response.(*kmsg.FetchResponse).Topics[0].Partitions[0]
		require.NoError(c, kerr.ErrorForCode(answer.ErrorCode))
		before := next
		for b, rest, err := batch.Next(answer.RecordBatches); err == nil; b, rest, err = batch.Next(rest) {
			if b.AssignOffsets(b.BaseOffset(), 0); b.Count() > 0 {
				all = append(all, b)
			}
			next = b.LastOffset() + 1
		}
		require.Greater(c, next, before)
	}
	return all
}

func (p *pair) awaitBounds(topic string) (want map[int32]bounds) {
	p.t.Helper()
	testbed.Eventually(p.t, func(c *assert.CollectT) {
		want = p.bounds(c, p.kafka.Bed, topic)
		assert.Equal(c, want, p.bounds(c, p.ikada, topic), topic)
	})
	return want
}

// requireSame waits until a mirror has its source's bounds, compares every byte of it, and returns its batches.
func (p *pair) requireSame(topic string) (all []batch.Batch) {
	p.t.Helper()
	for partition, within := range p.awaitBounds(topic) {
		copied := p.batches(p.t, p.ikada, topic, partition, within)
		require.Equal(p.t, p.batches(p.t, p.kafka.Bed, topic, partition, within), copied, "%s-%d", topic, partition)
		all = slices.Concat(all, copied)
	}
	return all
}

// settings returns the values that are in effect for a mirror.
func (p *pair) settings(c require.TestingT, topic string) map[string]string {
	described, err := p.ikada.Admin.DescribeTopicConfigs(p.t.Context(), topic)
	require.NoError(c, err)
	settings := map[string]string{}
	for _, config := range described[0].Configs {
		settings[config.Key] = config.MaybeValue()
	}
	return settings
}

func at(topic string, offset int64) (offsets kadm.Offsets) {
	offsets.Add(kadm.Offset{Topic: topic, At: offset, LeaderEpoch: -1, Metadata: fmt.Sprint("at ", offset)})
	return offsets
}

func (p *pair) commit(group, topic string, offset int64) {
	p.t.Helper()
	testbed.Eventually(p.t, func(c *assert.CollectT) {
		assert.NoError(c, p.kafka.Admin.CommitAllOffsets(p.t.Context(), group, at(topic, offset)))
	})
}

func (p *pair) awaitOffset(group, topic string, want int64) (found kadm.OffsetResponse) {
	p.t.Helper()
	testbed.Eventually(p.t, func(c *assert.CollectT) {
		offsets, err := p.ikada.Admin.FetchOffsets(p.t.Context(), group)
		require.NoError(c, err)
		var ok bool
		found, ok = offsets.Lookup(topic, 0)
		require.True(c, ok, group)
		assert.Equal(c, want, found.At, group)
	})
	return found
}
