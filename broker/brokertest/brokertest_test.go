package brokertest_test

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ikada-io/ikada/broker/brokertest"
)

func connect(t *testing.T, c *brokertest.Cluster) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...), kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(50*time.Millisecond), kgo.DefaultProduceTopic("t"))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestRecordsOutliveEveryKindOfRestart(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			t.Parallel()
			logs, seen := observer.New(zap.InfoLevel)
			c := brokertest.Start(t, brokertest.Options{Brokers: size, Logger: zap.New(logs)})
			client, all := connect(t, c), []int{1, 2, 3}[:size]
			var want, got []string
			cycle := func(end func(...int) error, ids ...int) {
				want = append(want, strconv.Itoa(len(want)))
				require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(want[len(want)-1])).FirstErr())
				require.NoError(t, end(ids...))
				_, err := net.Dial("tcp", c.Addrs()[ids[0]-1])
				require.Error(t, err)
				require.NoError(t, c.StartBrokers(ids...))
			}
			cycle(c.StopBrokers, size)
			require.Zero(t, seen.FilterMessageSnippet("unclean stop").Len())
			cycle(c.KillBrokers, 1)
			require.Equal(t, 1, seen.FilterMessageSnippet("after an unclean stop").Len())
			cycle(c.KillBrokers, all...)
			cycle(c.StopBrokers, all...)
			client.AddConsumeTopics("t")
			for len(got) < len(want) {
				client.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
			}
			require.Equal(t, want, got)
		})
	}
}

func TestAnUnstartedClusterStartsWithChangedSettings(t *testing.T) {
	t.Parallel()
	c := brokertest.Start(t, brokertest.Options{Brokers: 2, Unstarted: true})
	require.Nil(t, c.Broker(1))
	c.Settings(2)["num.partitions"] = "many"
	require.ErrorContains(t, c.LaunchBrokers(2), "num.partitions")
	delete(c.Settings(2), "num.partitions")

	require.NoError(t, c.LaunchBrokers(1), "it cannot be ready without broker 2")
	require.NoError(t, c.StartBrokers(2))
	require.NoError(t, c.Broker(1).WaitReady(t.Context()))
	require.Equal(t, c.Addrs()[0], c.Broker(1).Addr())
}

func TestNothingIsLeftBehind(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	c, err := brokertest.New(brokertest.Options{Brokers: 3})
	require.NoError(t, err)
	require.NoError(t, c.KillBrokers(3))
	time.Sleep(2 * time.Second) // for the others to begin probing it
	require.NoError(t, c.Close())
	require.NoError(t, c.Close())
	require.ErrorContains(t, c.StartBrokers(1), "the cluster is closed")
	files, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, files)
}

func TestMistakesAreNamed(t *testing.T) {
	for complaint, options := range map[string]brokertest.Options{
		"from 1 to 15 brokers, not 16": {Brokers: 16},
		"log.dirs cannot be set":       {Settings: map[string]string{"log.dirs": "x"}},
		"num.partitions":               {Brokers: 3, Settings: map[string]string{"num.partitions": "many"}},
	} {
		_, err := brokertest.New(options)
		require.ErrorContains(t, err, complaint)
	}
	c := brokertest.Start(t, brokertest.Options{})
	require.ErrorContains(t, c.StopBrokers(0), "there is no broker 0")
	require.ErrorContains(t, c.StartBrokers(1), "broker 1: it is running already")
	require.NoError(t, c.KillBrokers(1))
	require.ErrorContains(t, c.StopBrokers(1), "broker 1: it is down already")
}

func BenchmarkReady(b *testing.B) {
	for _, size := range []int{1, 3} {
		b.Run(fmt.Sprint(size, "-brokers"), func(b *testing.B) {
			for b.Loop() {
				c, err := brokertest.New(brokertest.Options{Brokers: size})
				require.NoError(b, err)
				b.StopTimer()
				require.NoError(b, c.Close())
				b.StartTimer()
			}
		})
	}
}
