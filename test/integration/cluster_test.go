package integration_test

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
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
	"github.com/ikada-io/ikada/internal/testutil/testport"
)

func TestMain(m *testing.M) {
	// memberlist's Shutdown does not wait for a probe, which ends by its own timer within a second.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// testTimeout bounds every wait. A passing test never uses it up.
const testTimeout = time.Minute

func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// cluster is real brokers in this process, with the IDs 1 to n.
type cluster struct {
	t        testing.TB
	settings map[int32]map[string]string
	brokers  map[int32]*broker.Broker
	// logs has what all of them have logged.
	logs    *observer.ObservedLogs
	logCore zapcore.Core
	// login is what every client needs to get in.
	login []kgo.Opt
}

// newCluster starts n brokers with settings given as key=value, and waits until they are ready.
func newCluster(t testing.TB, n int32, settings ...string) *cluster {
	t.Helper()
	return prepareCluster(t, n, settings...).startAll()
}

func (c *cluster) startAll() *cluster {
	t := c.t
	t.Helper()
	for id := range c.settings {
		c.launch(id)
	}
	for _, b := range c.brokers {
		require.NoError(t, b.WaitReady(testContext(t)))
	}
	return c
}

func prepareCluster(t testing.TB, n int32, settings ...string) *cluster {
	c := &cluster{t: t, settings: map[int32]map[string]string{}, brokers: map[int32]*broker.Broker{}}
	c.logCore, c.logs = observer.New(zap.InfoLevel)
	common := map[string]string{"offsets.topic.num.partitions": "5"}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		common[key] = value
	}
	var seeds []string
	for id := int32(1); id <= n; id++ {
		ports, err := testport.Reserve()
		require.NoError(t, err)
		t.Cleanup(func() { _ = ports.Release() })
		c.settings[id] = map[string]string{
			"broker.id": strconv.Itoa(int(id)), "log.dirs": t.TempDir(),
			"listeners": "PLAINTEXT://" + ports.Addr(0), "cluster.listen": ports.Addr(1), "http.listen": ports.Addr(2),
		}
		seeds = append(seeds, ports.Addr(1))
	}
	common["cluster.join"] = strings.Join(seeds, ",")
	for _, own := range c.settings {
		maps.Copy(own, common)
	}
	t.Cleanup(func() {
		for _, b := range c.brokers {
			go b.Stop() //nolint:errcheck // checked below
		}
		for _, b := range c.brokers {
			require.NoError(t, b.Stop())
		}
	})
	return c
}

func (c *cluster) launch(id int32) *broker.Broker {
	c.t.Helper()
	log := zaptest.NewLogger(c.t, zaptest.Level(zap.InfoLevel)).Named(fmt.Sprint("broker", id))
	log = log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return zapcore.NewTee(core, c.logCore) }))
	b, err := broker.Start(broker.Config{Settings: c.settings[id], Logger: log})
	require.NoError(c.t, err)
	c.brokers[id] = b
	return b
}

// start starts a stopped broker and waits until it is ready.
func (c *cluster) start(id int32) {
	c.t.Helper()
	require.NoError(c.t, c.launch(id).WaitReady(testContext(c.t)))
}

func (c *cluster) stop(id int32) {
	c.t.Helper()
	require.NoError(c.t, c.brokers[id].Stop())
	delete(c.brokers, id)
}

func (c *cluster) addr(id int32) string {
	return strings.TrimPrefix(c.settings[id]["listeners"], "PLAINTEXT://")
}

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
	eventually(c.t, "the log has "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(c.logged()) })
}

func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	var seeds []string
	for id := range c.brokers {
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

// createTopic takes overrides as key=value, and puts a replica on up to three brokers.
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
