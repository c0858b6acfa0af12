// Package testbed runs the cluster that a compatibility test uses, and observes
// it independently of the client under test.
package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// Timeout bounds every wait. Only a failing test uses it up.
const Timeout = 2 * time.Minute

// Codecs holds the values of compression.type, each at its number in a batch's attributes.
var Codecs = []string{"none", "gzip", "snappy", "lz4", "zstd"}

// QuickGroups shortens the waits that brokers impose on groups.
var QuickGroups = map[string]string{
	"group.initial.rebalance.delay.ms":         "0",
	"group.consumer.heartbeat.interval.ms":     "500",
	"group.consumer.min.heartbeat.interval.ms": "500",
}

// System is Ikada, unless COMPAT_SYSTEM=kafka asks for the tests themselves to be checked against Kafka.
func System() harness.System {
	return cmp.Or(harness.System(os.Getenv("COMPAT_SYSTEM")), harness.Ikada)
}

// Bed is a running cluster, with an admin client that observes it.
type Bed struct {
	*harness.Cluster
	Admin *kadm.Client
}

// Start runs three brokers until the test ends.
func Start(t testing.TB, settings map[string]string) *Bed {
	bed := &Bed{Cluster: harness.Run(t, harness.Options{System: System(), Settings: settings})}
	bed.Admin = kadm.NewClient(bed.Client(t))
	return bed
}

// Client returns a franz-go client that is closed when the test ends.
func (b *Bed) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	opts = append(opts, kgo.SeedBrokers(b.Addrs()...), kgo.MetadataMinAge(50*time.Millisecond))
	client, err := kgo.NewClient(opts...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

var illegalInNames = regexp.MustCompile(`[^A-Za-z0-9-]`)

// Topic creates a topic of three replicas that is named after the test, and waits for its leaders.
func (b *Bed) Topic(t *testing.T, partitions int32, configs map[string]*string) string {
	topic := illegalInNames.ReplaceAllString(t.Name(), "-")
	_, err := b.Admin.CreateTopic(t.Context(), partitions, 3, configs, topic)
	require.NoError(t, err)
	Eventually(t, func(c *assert.CollectT) {
		ends, err := b.Ends(t.Context(), topic)
		require.NoError(c, err)
		assert.Len(c, ends, int(partitions))
	})
	return topic
}

// Ends returns the high watermark of each partition.
func (b *Bed) Ends(ctx context.Context, topic string) (map[int32]int64, error) {
	listed, err := b.Admin.ListEndOffsets(ctx, topic)
	ends := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { ends[o.Partition] = o.Offset })
	return ends, errors.Join(err, listed.Error())
}

// Stored reads a whole topic, ordered within each partition.
func (b *Bed) Stored(t *testing.T, topic string) []*kgo.Record {
	var ends map[int32]int64
	Eventually(t, func(c *assert.CollectT) {
		var err error
		ends, err = b.Ends(t.Context(), topic)
		assert.NoError(c, err)
	})
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	defer cancel()
	client := b.Client(t, kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))
	defer client.Close()
	var records []*kgo.Record
	next := map[int32]int64{}
	for partition, end := range ends {
		for next[partition] < end {
			fetches := client.PollFetches(ctx)
			require.NoError(t, fetches.Err(), "reading %s up to %v, at %v", topic, ends, next)
			for record := range fetches.RecordsAll() {
				records, next[record.Partition] = append(records, record), record.Offset+1
			}
		}
	}
	return records
}

// CodecOf names the codec of the batch that a record was stored in.
func CodecOf(record *kgo.Record) string { return Codecs[record.Attrs.CompressionType()] }

// Eventually repeats a check until it holds.
func Eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, Timeout, 100*time.Millisecond)
}

// Run runs a program to its end in dir. Its error includes what the program printed.
func Run(ctx context.Context, dir, program string, args ...string) error {
	command := harness.Command(ctx, program, args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
