//go:build compat

// Package segments_test has Kafka's DumpLogSegments read the files that Ikada writes.
package segments_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	offsetsTopic = "__consumer_offsets"
	// Kafka allows no smaller segments.
	segmentBytes = "1048576"
)

func TestKafkaReadsTheSegments(t *testing.T) {
	bed := testbed.Start(t, map[string]string{
		"log.cleaner.backoff.ms": "100", "offsets.topic.num.partitions": "1", "group.initial.rebalance.delay.ms": "0",
		"group.streams.initial.rebalance.delay.ms": "0",
		"log.index.interval.bytes":                 "100", // The few offsets would otherwise need no index.
	})
	var rolled, compacted string
	var inRolled, inCompacted []*kgo.Record
	require.True(t, t.Run("rolled", func(t *testing.T) {
		rolled = bed.Topic(t, 1, map[string]*string{"segment.bytes": new(segmentBytes)})
		inRolled = fill(t, bed, rolled)
		for _, protocol := range []string{drivers.ClassicProtocol, drivers.ConsumerProtocol} {
			consumeAll(t, drivers.Job{Brokers: bed.Addrs(), Topic: rolled, Group: protocol + "-group", Protocol: protocol}, len(inRolled))
		}
		joinNewerGroups(t, bed, rolled)
	}))
	require.True(t, t.Run("compacted", func(t *testing.T) {
		compacted = bed.Topic(t, 1, map[string]*string{
			"segment.bytes": new(segmentBytes), "cleanup.policy": new("compact"), "min.cleanable.dirty.ratio": new("0.01"),
		})
		inCompacted = fill(t, bed, compacted)
		testbed.Eventually(t, func(c *assert.CollectT) {
			for _, broker := range bed.Brokers() {
				assert.Less(c, logBytes(c, broker, compacted), logBytes(c, broker, rolled)/2, "size after compaction on %s", broker)
			}
		})
	}))
	require.NoError(t, bed.Stop())

	d := dumper{bed}
	t.Run("logs", func(t *testing.T) {
		for _, records := range d.records(t, rolled) {
			assert.Equal(t, describe(inRolled), records)
		}
		for _, records := range d.records(t, compacted) {
			assertCompacted(t, inCompacted, records)
		}
	})
	t.Run("indexes", func(t *testing.T) { d.checkIndexes(t, rolled, compacted, offsetsTopic) })
	t.Run("offsets decoder", func(t *testing.T) { d.checkGroups(t, len(inRolled)) })
}

// fill writes several segments with every codec, tombstones, headers, and timestamps out of order.
func fill(t *testing.T, bed *testbed.Bed, topic string) (written []*kgo.Record) {
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Now().Add(-time.Hour)
	for _, codec := range testbed.Codecs {
		client := bed.Client(t, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchMaxBytes(16<<10),
			kgo.ProducerBatchCompression(drivers.FranzCodecs[codec]))
		first := len(written)
		for n := first; n < first+2000; n++ {
			record := &kgo.Record{
				Key:       fmt.Append(nil, "key-", random.IntN(300)),
				Timestamp: start.Add(time.Duration(n+random.IntN(200)) * time.Millisecond),
				Headers:   []kgo.RecordHeader{{Key: "codec", Value: []byte(codec)}},
			}
			for range random.IntN(100) {
				record.Value = fmt.Appendf(record.Value, "%x", random.Uint64())
			}
			written = append(written, record)
		}
		require.NoError(t, client.ProduceSync(t.Context(), written[first:]...).FirstErr())
	}
	return written
}

func logBytes(c *assert.CollectT, broker *harness.Broker, topic string) (size int64) {
	files, err := filepath.Glob(filepath.Join(broker.PartitionDir(topic, 0), "*.log"))
	require.NoError(c, err)
	for _, file := range files {
		info, err := os.Stat(file)
		require.NoError(c, err)
		size += info.Size()
	}
	return size
}

func consumeAll(t *testing.T, job drivers.Job, count int) {
	ctx, stop := context.WithTimeout(t.Context(), testbed.Timeout)
	defer stop()
	require.NoError(t, drivers.Franz{}.Consume(ctx, job, func(event drivers.Event) {
		if event.Record != nil && event.Record.Offset == int64(count-1) {
			stop()
		}
	}))
	require.ErrorIs(t, ctx.Err(), context.Canceled)
}

// dumpedRecord is what the tool prints of a record.
type dumpedRecord struct{ offset, timestamp, key, value string }

var recordLine = regexp.MustCompile(`(?m)^\| offset: (\d+) CreateTime: (\d+) .* headerKeys: \[codec\] key: (\S+)(?: payload: (\S+))?$`)

func describe(records []*kgo.Record) (described []dumpedRecord) {
	for _, r := range records {
		described = append(described, dumpedRecord{fmt.Sprint(r.Offset), fmt.Sprint(r.Timestamp.UnixMilli()), string(r.Key), string(r.Value)})
	}
	return described
}

// assertCompacted checks that only written records are left, and among them the last of each key.
func assertCompacted(t *testing.T, written []*kgo.Record, left []dumpedRecord) {
	known, wantLast, last := map[dumpedRecord]bool{}, map[string]dumpedRecord{}, map[string]dumpedRecord{}
	for _, record := range describe(written) {
		known[record], wantLast[record.key] = true, record
	}
	for _, record := range left {
		require.True(t, known[record], "%v was never written", record)
		last[record.key] = record
	}
	assert.Equal(t, wantLast, last)
	assert.Less(t, len(left), len(written), "the replica is compacted")
}

// dumper runs the tool on the files of every broker, so on those of leaders and followers.
type dumper struct{ bed *testbed.Bed }

func (d dumper) files(t *testing.T, pattern string, topics ...string) (files []string) {
	for _, broker := range d.bed.Brokers() {
		for _, topic := range topics {
			found, err := filepath.Glob(filepath.Join(broker.PartitionDir(topic, 0), pattern))
			require.NoError(t, err)
			require.NotEmpty(t, found, "%s of %s on %s", pattern, topic, broker)
			files = append(files, found...)
		}
	}
	return files
}

var faultOnStdout = regexp.MustCompile(`(?m)^.*(isvalid: false|invalid bytes|Error at offset|Exception|Ignoring unknown file).*$`)

// run returns what the tool prints, and its complaints.
func (d dumper) run(t *testing.T, files []string, options ...string) (dump, complaints string) {
	command, err := harness.KafkaTool(t.Context(), "org.apache.kafka.tools.DumpLogSegments",
		append(options, "--files", strings.Join(files, ","))...)
	require.NoError(t, err)
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(t, command.Run(), &stderr)
	assert.Empty(t, faultOnStdout.FindAllString(stdout.String(), 5))
	require.Equal(t, len(files), strings.Count(stdout.String(), "Dumping "), "files read")
	return stdout.String(), stderr.String()
}

// The tool remarks on each gap that compaction leaves and on the first offset of each
// file, in Kafka's own logs too. The callers check the offsets themselves.
var gapRemark = regexp.MustCompile(`(?m)^(Non-consecutive offsets in .*|  -?\d+ is followed by \d+)\n`)

// records returns the records of each replica.
func (d dumper) records(t *testing.T, topic string) map[string][]dumpedRecord {
	files := d.files(t, "*.log", topic)
	require.Greater(t, len(files), len(d.bed.Brokers()), "the log has rolled")
	dump, complaints := d.run(t, files, "--print-data-log")
	assert.Empty(t, gapRemark.ReplaceAllString(complaints, ""))
	replicas := map[string][]dumpedRecord{}
	for i, section := range strings.Split(dump, "Dumping ")[1:] {
		dir := filepath.Dir(files[i])
		for _, line := range recordLine.FindAllStringSubmatch(section, -1) {
			replicas[dir] = append(replicas[dir], dumpedRecord{line[1], line[2], line[3], line[4]})
		}
	}
	require.Len(t, replicas, len(d.bed.Brokers()))
	return replicas
}

func (d dumper) checkIndexes(t *testing.T, topics ...string) {
	files := append(d.files(t, "*.index", topics...), d.files(t, "*.timeindex", topics...)...)
	dump, complaints := d.run(t, files, "--index-sanity-check")
	assert.Empty(t, complaints)
	assert.Equal(t, len(files), strings.Count(dump, "passed sanity check")+strings.Count(dump, "is empty"))

	_, complaints = d.run(t, files, "--verify-index-only")
	assert.Empty(t, complaints)

	// Empty indexes would pass both checks.
	dump, complaints = d.run(t, files)
	assert.Empty(t, complaints)
	assert.Greater(t, strings.Count(dump, " position: "), len(files), "entries of offset indexes")
	assert.Greater(t, strings.Count(dump, "timestamp: "), len(files), "entries of time indexes")
}

func (d dumper) checkGroups(t *testing.T, committed int) {
	dump, complaints := d.run(t, d.files(t, "*.log", offsetsTopic), "--offsets-decoder")
	assert.Empty(t, complaints)
	assert.NotContains(t, dump, "Unknown record type")
	for _, expected := range []string{
		fmt.Sprintf(`"group":"classic-group".*"offset":%d,`, committed),
		fmt.Sprintf(`"group":"consumer-group".*"offset":%d,`, committed),
		`"group":"classic-group".*"protocolType":"consumer".*"clientId":"kgo"`,
		`"groupId":"consumer-group".*"clientId":"kgo".*"subscribedTopicNames"`,
		`"groupId":"consumer-group".*"assignedPartitions"`,
		`"groupId":"share-group".*"clientId":"kgo".*"subscribedTopicNames"`,
		`"groupId":"share-group".*"assignedPartitions":\[{"topicId"`,
		`"groupId":"streams-group".*"processId":"process","userEndpoint":{"host":"host","port":80}`,
		`"groupId":"streams-group".*"sourceTopics":\["Test.*"stateChangelogTopics":\[{"name":"changelog"`,
		`"groupId":"streams-group".*"state":1,"activeTasks":\[{"subtopologyId":"0","partitions":\[0\]`,
	} {
		assert.True(t, regexp.MustCompile(expected).MatchString(dump), "no decoded record matches %s", expected)
	}
}

// joinNewerGroups makes the brokers store a share group and a Streams group that read the topic.
func joinNewerGroups(t *testing.T, bed *testbed.Bed, topic string) {
	bed.JoinStreamsGroup(t, "streams-group", topic, "changelog")
	client, join := bed.Client(t), &kmsg.ShareGroupHeartbeatRequest{GroupID: "share-group", MemberID: "member", SubscribedTopicNames: []string{topic}}
	testbed.Eventually(t, func(c *assert.CollectT) {
		response, err := join.RequestWith(t.Context(), client)
		require.NoError(c, err)
		require.NotNil(c, response.Assignment)
		assert.NotEmpty(c, response.Assignment.TopicPartitions)
	})
}
