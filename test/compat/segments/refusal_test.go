//go:build compat

package segments_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/testtree"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestIkadaLeavesKafkasDataAsItIs(t *testing.T) {
	kafka := harness.Run(t, harness.Options{System: harness.Kafka, Brokers: 1})
	b, unused := kafka.Broker(1), filepath.Join(t.TempDir(), "new")
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.DefaultProduceTopic("orders"), kgo.UnknownTopicRetries(-1))
	require.NoError(t, err)
	defer client.Close()
	_, err = kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, "orders")
	require.NoError(t, err)
	require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("Kafka's")).FirstErr())

	// A frozen Kafka holds its lock, and changes no file itself.
	for _, halt := range []func() error{b.Pause, func() error { return errors.Join(b.Resume(), b.Stop()) }} {
		require.NoError(t, halt())
		before := testtree.Describe(t, b.DataDir)
		harness.RequireKafkaDirRefused(t, b.DataDir, b.PartitionDir("orders", 0), unused)
		require.Equal(t, before, testtree.Describe(t, b.DataDir))
		require.NoDirExists(t, unused)
	}

	ikada := harness.Prepare(t, harness.Options{Brokers: 1})
	copied := ikada.Broker(1).PartitionDir("orders", 0)
	require.NoError(t, os.CopyFS(copied, os.DirFS(b.PartitionDir("orders", 0))))
	before := testtree.Describe(t, copied)
	require.NoError(t, ikada.Start(t.Context()))
	client, err = kgo.NewClient(kgo.SeedBrokers(ikada.Addrs()...), kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation())
	require.NoError(t, err)
	defer client.Close()
	record, err := client.ProduceSync(t.Context(), kgo.StringRecord("Ikada's")).First()
	require.NoError(t, err)
	require.Zero(t, record.Offset)
	require.NoError(t, ikada.Stop())
	require.Equal(t, before, testtree.Describe(t, copied))
}
