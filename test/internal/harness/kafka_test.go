//go:build compat

package harness

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKafkaLosesAndRegainsAnUnpluggedBroker(t *testing.T) {
	Sandboxed(t, func() { unplugAndHeal(t, Kafka) }, Kafka)
}

func TestKafkaGrowsRestartsAndAnswersItsTools(t *testing.T) {
	cluster := Run(t, Options{System: Kafka, Brokers: 1})
	added, err := cluster.Add()
	require.NoError(t, err)
	require.NoError(t, added.Start(t.Context()))

	first := added.PID()
	require.NoError(t, added.Restart(t.Context()))
	require.NotEqual(t, first, added.PID())
	require.Contains(t, added.Log(), "shut down completed")

	create, err := KafkaTool(t.Context(), "org.apache.kafka.tools.TopicCommand",
		"--bootstrap-server", cluster.Bootstrap(), "--create", "--topic", "pair", "--replication-factor", "2")
	require.NoError(t, err)
	output, err := create.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "Created topic pair")
}
