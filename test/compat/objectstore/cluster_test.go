//go:build compat

package objectstore_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	transactions, recordsInEach = 12, 50
	// transactionBytes is more than a small upload, and than the topic's segments.
	transactionBytes = recordsInEach * 5000
	group            = "readers"
)

// history is a tiered partition in which every third transaction was aborted.
type history struct {
	topic string
	// all and committed have what the console consumer prints for each record.
	all, committed []string
	// middle is a committed record from the part that has left the brokers.
	middle *kgo.Record
	end    int64
}

func tierAndRestore(t *testing.T, server *harness.S3Server) {
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, secret.Ensure(key))
	start := func(prefix string) *testbed.Bed {
		settings := server.Settings(prefix)
		settings["cluster.remote.key.file"], settings["cluster.remote.interval.ms"], settings["log.retention.check.interval.ms"] = key, "1000", "100"
		settings["offsets.topic.num.partitions"], settings["transaction.state.log.num.partitions"] = "3", "3"
		settings["group.initial.rebalance.delay.ms"] = "0"
		return testbed.Start(t, settings)
	}
	first := start("first")
	testbed.Eventually(t, func(c *assert.CollectT) {
		_, err := operator(t, first).BackUpNow(t.Context())
		assert.NoError(c, err)
	})
	h := writeHistory(t, first)
	testbed.Eventually(t, func(c *assert.CollectT) {
		starts, err := first.Admin.ListLocalLogStartOffsets(t.Context(), h.topic)
		require.NoError(c, err)
		assert.Greater(c, starts[h.topic][0].Offset, h.end*3/4, "the records have not left the brokers")
	})
	h.requireReadable(t, first)
	require.Equal(t, h.committed[:70], h.consume(t, first, 70, "--isolation-level", "read_committed", "--group", group, "--from-beginning"))

	_, err := operator(t, first).BackUpNow(t.Context())
	require.NoError(t, err)
	requireSoundBackup(t, first)
	require.NoError(t, first.Kill())
	for _, b := range first.Brokers() {
		require.NoError(t, b.Wipe())
		require.NotContains(t, b.Log(), harness.S3SecretAccessKey)
	}

	second := start("second")
	restored, err := operator(t, second).Restore(t.Context(), admin.RestoreRequest{URL: server.URL("first")})
	require.NoError(t, err)
	require.Equal(t, []admin.RestoredPartition{{Last: h.end - 1}}, restored.Topics[0].Partitions)
	h.requireReadable(t, second)
	require.Equal(t, h.committed[70:], h.consume(t, second, len(h.committed)-70, "--isolation-level", "read_committed", "--group", group))
	added, err := second.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: h.topic}).First()
	require.NoError(t, err)
	require.Equal(t, h.end, added.Offset)
}

func operator(t *testing.T, bed *testbed.Bed) *admin.Client {
	return admin.NewClient(bed.Client(t, admin.ClientOptions()...))
}

func writeHistory(t *testing.T, bed *testbed.Bed) *history {
	h := &history{topic: bed.Topic(t, 1, map[string]*string{
		"remote.storage.enable": new("true"), "local.retention.bytes": new("1"), "segment.bytes": new(fmt.Sprint(transactionBytes * 2)),
	})}
	producer := bed.Client(t, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic(h.topic), kgo.ProducerBatchCompression(kgo.NoCompression()))
	// The markers have the present time, and must not be what a search by time finds.
	began := time.Now().Add(20 * time.Minute).Truncate(time.Millisecond)
	for transaction := range transactions {
		var records []*kgo.Record
		for i := range recordsInEach {
			value := strings.Repeat(rand.Text()[:20], transactionBytes/recordsInEach/20)
			records = append(records, &kgo.Record{Value: []byte(value), Timestamp: began.Add(time.Duration(len(h.all)+i) * time.Second)})
		}
		commit := transaction%3 != 1
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
		for _, record := range records {
			line := fmt.Sprintf("Offset:%d\t%s", record.Offset, record.Value)
			if h.all, h.end = append(h.all, line), record.Offset+2; commit { // A marker follows the last record.
				h.committed = append(h.committed, line)
			}
		}
		if transaction == 3 {
			h.middle = records[recordsInEach/2]
		}
	}
	return h
}

// requireReadable reads with the Java client at both isolation levels, and looks an offset up by its time.
func (h *history) requireReadable(t *testing.T, bed *testbed.Bed) {
	testbed.Eventually(t, func(c *assert.CollectT) {
		ends, err := bed.Admin.ListCommittedOffsets(t.Context(), h.topic)
		require.NoError(c, err)
		assert.Equal(c, h.end, ends[h.topic][0].Offset)
	})
	for level, want := range map[string][]string{"read_uncommitted": h.all, "read_committed": h.committed} {
		require.Equal(t, want, h.consume(t, bed, len(want), "--isolation-level", level, "--partition", "0", "--offset", "earliest"), level)
	}
	found := runTool(t, bed, "GetOffsetShell", "--topic", h.topic, "--time", fmt.Sprint(h.middle.Timestamp.UnixMilli()))
	require.Equal(t, []string{fmt.Sprintf("%s:0:%d", h.topic, h.middle.Offset)}, found)
}

func (h *history) consume(t *testing.T, bed *testbed.Bed, records int, args ...string) []string {
	return runTool(t, bed, "consumer.ConsoleConsumer", append(args, "--topic", h.topic, "--max-messages", fmt.Sprint(records), "--formatter-property", "print.offset=true")...)
}

// runTool returns the lines that one of Kafka's programs prints.
func runTool(t *testing.T, bed *testbed.Bed, class string, args ...string) []string {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Timeout)
	defer cancel()
	command, err := harness.KafkaTool(ctx, "org.apache.kafka.tools."+class, append(args, "--bootstrap-server", bed.Bootstrap())...)
	require.NoError(t, err)
	var diagnostics strings.Builder
	command.Stderr = &diagnostics
	printed, err := command.Output()
	require.NoError(t, err, diagnostics.String())
	return strings.Split(strings.TrimSpace(string(printed)), "\n")
}

func requireSoundBackup(t *testing.T, bed *testbed.Bed) {
	client, bytes := operator(t, bed), int64(0)
	for check := (admin.BackupCheck{}); ; {
		page, err := client.VerifyBackup(t.Context(), check)
		require.NoError(t, err)
		require.Empty(t, page.Faults)
		if bytes, check.Cursor = bytes+page.Bytes, page.Cursor; len(page.Cursor) == 0 {
			break
		}
	}
	require.GreaterOrEqual(t, bytes, int64(transactions*transactionBytes))
}
