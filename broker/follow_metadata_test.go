package broker

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// After a crash, the controller takes a missing log whose creation was not recorded for one that never
// existed, and elects an empty one in its place.
func TestALogIsRecordedAsCreatedWhileAnEarlierOneIsStalled(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	overrides := map[string]string{"log.dirs": "/data", "listeners": "127.0.0.1:0", "cluster.listen": "127.0.0.1:0", "http.listen": "off"}
	settings, err := config.Load(config.Sources{Overrides: overrides})
	require.NoError(t, err)
	disk, stalled, resume := memfs.New(1<<40), make(chan struct{}), make(chan struct{})
	disk.SetHook(func(op memfs.Op, path string) error {
		if op == memfs.Mkdir && strings.HasSuffix(path, "stalled-0") {
			close(stalled)
			<-resume
		}
		return nil
	})
	machine := env.Env{FS: disk, Network: env.TCP{}, Rand: env.SeededRand(1)}
	recordedAfterCrash := func() uint64 {
		crashed := machine
		crashed.FS = disk.Kill()
		store, err := raftfsm.OpenStore(raftfsm.StoreOptions{Dir: settings.Node().MetadataDir, Env: crashed, Backend: raftfsm.MemoryBackend()})
		require.NoError(t, err)
		defer func() { require.NoError(t, store.Close()) }()
		return store.NodeState().LogsVersion
	}
	b, err := startOn(machine, raftfsm.MemoryBackend(), Config{Settings: overrides})
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Stop()) }()
	defer close(resume)
	require.NoError(t, b.WaitReady(ctx))
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()))
	require.NoError(t, err)
	defer client.Close()
	create := func(topic string) {
		_, err := kadm.NewClient(client).CreateTopic(ctx, 1, 1, nil, topic)
		require.NoError(t, err)
	}

	create("stalled")
	<-stalled
	require.Zero(t, recordedAfterCrash())
	create("orders")
	require.NoError(t, client.ProduceSync(ctx, &kgo.Record{Topic: "orders"}).FirstErr())
	for recordedAfterCrash() == 0 {
		require.NoError(t, ctx.Err(), "the log of orders was never recorded")
		time.Sleep(5 * time.Millisecond)
	}
}
