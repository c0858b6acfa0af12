//go:build compat

package frameworks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// Both directions share one Kafka, which is slow to start.
func TestMovingBetweenKafkaAndIkada(t *testing.T) {
	kafka := &testbed.Bed{Cluster: harness.Run(t, harness.Options{System: harness.Kafka, Brokers: 1, Settings: map[string]string{
		"auto.create.topics.enable": "false", "log.retention.check.interval.ms": "100", "log.initial.task.delay.ms": "0",
		"group.initial.rebalance.delay.ms": "0", "offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1",
	}})}
	kafka.Admin = kadm.NewClient(kafka.Client(t))
	t.Run("Streams goes on exactly after a promotion", func(t *testing.T) {
		t.Parallel()
		moveWordCount(t, kafka)
	})
	t.Run("MirrorMaker copies records and groups back", func(t *testing.T) {
		t.Parallel()
		mirrorBack(t, kafka)
	})
}

// The application stops with words left to count, and starts again with other brokers and the same local state. It is
// then killed, so that it also has to restore that state from the mirrored changelog.
func moveWordCount(t *testing.T, kafka *testbed.Bed) {
	ikada, app := startBed(t), newWordCountOn(t, kafka, 1)
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	link := func(args ...string) {
		require.NoError(t, testbed.Run(t.Context(), "", binary, append([]string{"link", "-b", ikada.Bootstrap()}, args...)...))
	}
	java := app.instance("main.consumer.group.instance.id=counter", "main.consumer.session.timeout.ms=10000")
	end := startJava(t, java)
	app.progress()
	link("create", "move", "--source", kafka.Bootstrap(), "--topics", "lines|counts|"+application+"-.*")
	app.progress()
	end(syscall.SIGTERM)
	stoppedAt := app.words.sent.Load()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Greater(c, app.words.sent.Load(), stoppedAt+100) })
	app.words.stop()
	link("promote", "move")
	link("verify", "move")

	java[slices.Index(java, kafka.Bootstrap())] = ikada.Bootstrap()
	app.bed, app.output = ikada, newReader(t, ikada, "counts", kgo.ReadCommitted())
	app.words.start(t, ikada, "lines")
	end = startJava(t, java)
	app.progress()
	end(syscall.SIGKILL)
	startJava(t, java)
	app.progress()
	app.check()
}

func mirrorBack(t *testing.T, kafka *testbed.Bed) {
	const count, deleted, behind = 1000, 100, 600
	page, err := os.ReadFile("../../../docs/guides/from-kafka.md")
	require.NoError(t, err)
	require.Contains(t, string(page), "Start Kafka's brokers with `auto.create.topics.enable=false`")
	java, ctx := drivers.MirrorMakerArgs(t), t.Context()
	ikada := testbed.Start(t, map[string]string{"offsets.topic.num.partitions": "3"})
	source := ikada.Admin
	_, err = source.CreateTopic(ctx, 2, 3, map[string]*string{"retention.ms": new("123456789"), "min.insync.replicas": new("2")}, "orders")
	require.NoError(t, err)
	// These topics have records that the default retention would delete.
	const oldCount = 50
	old := map[string]map[string]*string{
		"compacted": {"cleanup.policy": new("compact"), "compression.type": new("zstd"), "compression.zstd.level": new("6")},
		"for-ever":  {"cleanup.policy": new(""), "local.retention.ms": new("1")},
	}
	for topic, overrides := range old {
		_, err = source.CreateTopic(ctx, 1, 1, overrides, topic)
		require.NoError(t, err)
		var records []*kgo.Record
		for i := range oldCount {
			records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, i), Value: []byte("v"), Timestamp: time.Now().AddDate(0, 0, -30)})
		}
		require.NoError(t, ikada.Client(t).ProduceSync(ctx, records...).FirstErr())
	}
	var records []*kgo.Record
	for i := range count {
		records = append(records, &kgo.Record{Topic: "orders", Partition: 1, Key: fmt.Append(nil, "k", i), Value: fmt.Append(nil, i), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}}})
	}
	require.NoError(t, ikada.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(ctx, records...).FirstErr())
	at := func(offset int64) (offsets kadm.Offsets) {
		offsets.AddOffset("orders", 1, offset, -1)
		return offsets
	}
	_, err = source.DeleteRecords(ctx, at(deleted)) // so that offsets differ
	require.NoError(t, err)
	require.NoError(t, source.CommitAllOffsets(ctx, "finished", at(count)))
	require.NoError(t, source.CommitAllOffsets(ctx, "behind", at(behind)))

	settings := regexp.MustCompile("(?s)```properties\n(clusters=.*?)```").FindStringSubmatch(string(page))[1]
	settings = strings.NewReplacer("kafka1:9092", kafka.Bootstrap(), "ikada1:9092", ikada.Bootstrap()).Replace(settings)
	path := filepath.Join(t.TempDir(), "mm2.properties")
	require.NoError(t, os.WriteFile(path, []byte(settings), 0o644))
	startJava(t, append(java, path))

	copied := newReader(t, kafka, "orders", kgo.ReadCommitted()).await(count - deleted).records
	for i, r := range copied {
		want := records[deleted+i]
		require.Equal(t, []any{want.Partition, want.Key, want.Value, want.Headers, want.Timestamp.UnixMilli()}, []any{r.Partition, r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli()})
	}
	testbed.Eventually(t, func(c *assert.CollectT) {
		groups := kafka.Admin.FetchManyOffsets(ctx, "finished", "behind")
		finished, _ := groups["finished"].Fetched.Lookup("orders", 1)
		require.EqualValues(c, count-deleted, finished.At)
		lagging, moved := groups["behind"].Fetched.Lookup("orders", 1)
		require.True(c, moved)
		require.LessOrEqual(c, lagging.At, int64(behind-deleted))
	})
	overridesOf := func(topic string) map[string]*string {
		configs, err := kafka.Admin.DescribeTopicConfigs(ctx, topic)
		require.NoError(t, err)
		overrides := map[string]*string{}
		for _, config := range configs[0].Configs {
			if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
				overrides[config.Key] = config.Value
			}
		}
		return overrides
	}
	// min.insync.replicas stays behind.
	require.Equal(t, map[string]*string{"retention.ms": new("123456789")}, overridesOf("orders"))
	for topic, overrides := range old {
		newReader(t, kafka, topic, kgo.ReadCommitted()).await(oldCount)
		require.Equal(t, overrides, overridesOf(topic))
	}
	require.Len(t, kafka.Stored(t, "orders"), count-deleted)
}
