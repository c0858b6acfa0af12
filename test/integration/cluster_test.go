// Package integration_test tests brokers through their Kafka and HTTP ports. The brokers run in
// the test's process, started by broker/brokertest. Tests that need real processes, to kill or
// freeze them or to run the command line, are in test/cluster.
//
// A test calls newCluster or newSecureCluster, and then uses a franz-go client (cluster.client),
// a connection that sends requests exactly as given (cluster.dial), or cluster.adminClient.
package integration_test

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/broker/brokertest"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestMain(m *testing.M) {
	// memberlist's Shutdown does not wait for a probe, which ends by its own timer within a second.
	goleak.VerifyTestMain(everyRouteTried{m}, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// testTimeout bounds every request and connection. Only a failing test reaches it.
const testTimeout = time.Minute

func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// cluster is a brokertest cluster with methods that fail the test on an error.
type cluster struct {
	t       testing.TB
	brokers *brokertest.Cluster
	// settings holds each broker's settings by its ID. A change takes effect at the broker's next start.
	settings map[int32]map[string]string
	// logs holds what all the brokers have logged.
	logs *observer.ObservedLogs
	// login holds the options with which every client authenticates.
	login []kgo.Opt
}

// newCluster starts n brokers with settings given as key=value, and waits until they are ready.
func newCluster(t testing.TB, n int32, settings ...string) *cluster {
	t.Helper()
	return prepareCluster(t, n, settings...).startAll()
}

// prepareCluster is newCluster without starting any broker. Those that run at the end of the test
// must complete a controlled shutdown without an error.
func prepareCluster(t testing.TB, n int32, settings ...string) *cluster {
	core, logs := observer.New(zap.InfoLevel)
	if _, fuzzing := t.(*testing.F); fuzzing {
		core = zapcore.NewNopCore() // a running fuzz target may not log to its testing.F
	} else {
		core = zapcore.NewTee(core, zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel)).Core())
	}
	c := &cluster{t: t, logs: logs, settings: map[int32]map[string]string{}}
	c.brokers = brokertest.Start(t, brokertest.Options{Brokers: int(n), Logger: zap.New(core), Unstarted: true})
	for id := int32(1); id <= n; id++ {
		own := c.brokers.Settings(int(id))
		own["log.dirs"], own["offsets.topic.num.partitions"] = t.TempDir(), "5"
		for _, setting := range settings {
			key, value, _ := strings.Cut(setting, "=")
			own[key] = value
		}
		c.settings[id] = own
	}
	t.Cleanup(func() {
		var ids []int
		for _, id := range c.running() {
			ids = append(ids, int(id))
		}
		require.NoError(t, c.brokers.StopBrokers(ids...))
	})
	return c
}

// broker returns nil for a broker that is down.
func (c *cluster) broker(id int32) *broker.Broker { return c.brokers.Broker(int(id)) }

// running returns the IDs of the brokers that run.
func (c *cluster) running() []int32 {
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.settings)), func(id int32) bool { return c.broker(id) == nil })
}

func (c *cluster) startAll() *cluster {
	c.t.Helper()
	for id := range c.settings {
		c.launch(id)
	}
	for id := range c.settings {
		require.NoError(c.t, c.broker(id).WaitReady(testContext(c.t)))
	}
	return c
}

// launch starts a stopped broker without waiting until it is ready.
func (c *cluster) launch(id int32) *broker.Broker {
	c.t.Helper()
	require.NoError(c.t, c.brokers.LaunchBrokers(int(id)))
	return c.broker(id)
}

// start starts a stopped broker and waits until it is ready.
func (c *cluster) start(id int32) {
	c.t.Helper()
	require.NoError(c.t, c.brokers.StartBrokers(int(id)))
}

func (c *cluster) stop(id int32) {
	c.t.Helper()
	require.NoError(c.t, c.brokers.StopBrokers(int(id)))
}

func (c *cluster) kill(id int32) {
	c.t.Helper()
	require.NoError(c.t, c.brokers.KillBrokers(int(id)))
}

func (c *cluster) addr(id int32) string { return c.brokers.Addrs()[id-1] }

// logged is every line so far, with its fields.
func (c *cluster) logged() string {
	var text strings.Builder
	for _, entry := range c.logs.All() {
		fmt.Fprintln(&text, entry.Message, entry.ContextMap())
	}
	return text.String()
}

func (c *cluster) awaitLog(pattern string) {
	c.t.Helper()
	eventually.True(c.t, "the log has "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(c.logged()) })
}

// client returns a franz-go client that retries quickly, and is closed with the test.
func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	var seeds []string
	for _, id := range c.running() {
		seeds = append(seeds, c.addr(id))
	}
	quick := []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
	}
	client, err := kgo.NewClient(slices.Concat(quick, c.login, options)...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// createTopic creates a topic with a replica on up to three brokers. Its settings are given as key=value.
func (c *cluster) createTopic(name string, partitions int32, overrides ...string) kadm.CreateTopicResponse {
	c.t.Helper()
	configs := map[string]*string{}
	for _, override := range overrides {
		key, value, _ := strings.Cut(override, "=")
		configs[key] = &value
	}
	created, err := kadm.NewClient(c.client()).CreateTopic(testContext(c.t), partitions, -1, configs, name)
	require.NoError(c.t, err, created.ErrMessage)
	return created
}

// consume reads count records of a topic from its start.
func (c *cluster) consume(topic string, count int, options ...kgo.Opt) []*kgo.Record {
	c.t.Helper()
	client, ctx := c.client(append(options, kgo.ConsumeTopics(topic))...), testContext(c.t)
	defer client.Close()
	var records []*kgo.Record
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		require.NoError(c.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}
