package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestKillingBrokersLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	traffic := createTopic(t, c, "events", 6).startTraffic()

	// The controller stays the controller until it is killed, so its turn comes.
	for _, b := range c.Brokers() {
		t.Logf("killing %s", b)
		require.NoError(t, b.Kill())
		traffic.awaitProgress()
		require.NoError(t, b.Start(t.Context()))
		traffic.awaitProgress()
	}
	t.Log("killing all brokers at once")
	require.NoError(t, c.Kill())
	require.NoError(t, c.Start(t.Context()))
	traffic.finish()
}

func TestARollingRestartLosesNothingWithAcksAllOrAcksOne(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	acksAll, acksOne := createTopic(t, c, "acks-all", 6).startTraffic(), createTopic(t, c, "acks-one", 6).startAcksOne()

	// The next broker stops as soon as this one reports that it is ready, which must be enough.
	for _, b := range c.Brokers() {
		t.Logf("stopping %s", b)
		require.NoError(t, b.Stop())
		acksAll.awaitProgress()
		acksOne.awaitProgress()
		require.NoError(t, b.Start(t.Context()))
	}
	acksOne.awaitPreferredLeaders()
	acksOne.finish()
	acksAll.finish()
}

func TestWipedBrokerRefills(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{})
	events := createTopic(t, c, "events", 3)
	traffic := events.startTraffic()

	wiped := events.leader()
	require.NoError(t, wiped.Kill())
	require.NoError(t, wiped.Wipe())
	require.NoError(t, wiped.Start(t.Context()))
	traffic.awaitProgress()

	// The newcomer must count as a voter and as a replica, or the cluster could not lose another broker.
	other := c.Broker(wiped.ID%3 + 1)
	require.NoError(t, other.Kill())
	traffic.awaitProgress()
	require.NoError(t, other.Start(t.Context()))
	traffic.finish()
}
