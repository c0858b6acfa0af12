package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

const brokerConfigs = kmsg.ConfigResourceTypeBroker

func TestTheLimitOnConnectionsFromOneAddressChangesWhileTheBrokerRuns(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	conn := c.dial(1)
	requireCode(t, kerr.InvalidRequest, conn.setConfigs(brokerConfigs, "1", "max.connections.per.ip=0"), "nobody could connect to undo it")
	require.Zero(t, conn.setConfigs(brokerConfigs, "", "max.connections.per.ip=1"))
	c.dial(1).requireClosed()
	require.Zero(t, conn.setConfigs(brokerConfigs, "1", "max.connections.per.ip.overrides=127.0.0.1:2"))
	advertised(c.dial(1))
	c.dial(1).requireClosed()

	require.Zero(t, conn.setConfigs(brokerConfigs, "", "max.connections.per.ip=0", "max.connections.per.ip.overrides=127.0.0.1:2"))
	require.Zero(t, conn.setConfigs(brokerConfigs, "1", "max.connections.per.ip.overrides=127.0.0.1:9", "max.connections=2"))
	c.dial(1).requireClosed()
}

func TestTheNumberOfFetchersChangesUnderLoad(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "num.replica.fetchers=1")
	c.createTopic("t", 24, "min.insync.replicas=3")
	o, check := c.adminClient(), c.keepProducing("t", 0)
	written := func() (total int64) {
		ends, err := o.kafka.ListEndOffsets(testContext(t), "t")
		require.NoError(t, err)
		ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
		return total
	}
	for _, fetchers := range []string{"4", "3", "1", "2"} {
		require.NoError(t, o.alterBrokers("num.replica.fetchers="+fetchers))
		// The producer takes the partitions in turn, and each write needs all three replicas.
		goal := written() + 48
		eventually.True(t, "every partition takes writes", func() bool { return written() >= goal })
	}
	check()
}

func TestTheLogLevelOfOneBrokerChangesUntilItStops(t *testing.T) {
	t.Parallel()
	const loggers = kmsg.ConfigResourceTypeBrokerLogger
	c := newCluster(t, 1)
	debugLines := func() int { return c.logs.FilterLevelExact(zap.DebugLevel).Len() }
	conn := c.dial(1)
	requireCode(t, kerr.InvalidRequest, conn.setConfigs(loggers, "2", "root=DEBUG"))
	require.Zero(t, debugLines())
	require.Zero(t, conn.setConfigs(loggers, "1", "root=DEBUG"))
	require.Equal(t, "User:ANONYMOUS", c.logs.FilterMessage("changing log levels").All()[0].ContextMap()["principal"])
	levels, _ := conn.configs(loggers, "1")
	require.Equal(t, "DEBUG", levels["raft"])
	c.stop(1)
	require.Positive(t, debugLines())

	c.start(1)
	levels, _ = c.dial(1).configs(loggers, "1")
	require.Equal(t, "INFO", levels["raft"])
}

func TestABrokerDescribesTheValuesThatAreInEffect(t *testing.T) {
	t.Parallel()
	c := growingCluster(t, 3)
	values, _ := c.dial(1).configs(brokerConfigs, "1")
	require.Subset(t, values, map[string]string{
		"default.replication.factor": "1", "min.insync.replicas": "1", "offsets.topic.replication.factor": "1", "transaction.state.log.min.isr": "1",
		"node.id": "1", "advertised.listeners": "PLAINTEXT://" + c.addr(1), "group.max.size": "10000",
	})
	require.NotEqual(t, "0", values["num.replica.fetchers"])
	require.NotContains(t, values, "port")

	c.start(2)
	c.start(3)
	values, _ = c.dial(3).configs(brokerConfigs, "3")
	require.Subset(t, values, map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "offsets.topic.replication.factor": "3", "transaction.state.log.min.isr": "2",
	})
}
