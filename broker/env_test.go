package broker

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestABrokerKeepsAllItsFilesOnTheFileSystemThatItIsGiven(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	dir := filepath.Join(t.TempDir(), "data")
	machine := env.Env{FS: memfs.New(1 << 40), Network: env.TCP{}, Rand: env.SeededRand(1)}
	config := Config{Settings: map[string]string{"log.dirs": dir, "listeners": "127.0.0.1:0", "cluster.listen": "127.0.0.1:0", "http.listen": "off"}}
	run := func(use func(*kgo.Client), options ...kgo.Opt) {
		b, err := startOn(machine, raftfsm.MemoryBackend(), config)
		require.NoError(t, err)
		defer func() { require.NoError(t, b.Stop()) }()
		require.NoError(t, b.WaitReady(ctx))
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Addr()))...)
		require.NoError(t, err)
		defer client.Close()
		use(client)
	}

	run(func(client *kgo.Client) {
		require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("first")}).FirstErr())
	}, kgo.AllowAutoTopicCreation())
	run(func(client *kgo.Client) {
		fetches := client.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		require.Equal(t, "first", string(fetches.Records()[0].Value))
	}, kgo.ConsumeTopics("orders"))

	require.NoDirExists(t, dir)
}
