package broker

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestADirectoryThatHangsAtAStartCostsOnlyItsOwnReplicas(t *testing.T) {
	// The disk hangs from the first of these operations on. They lie in different stages of the start.
	for _, first := range []string{"open /b/directory.id", "open /b/__journal", "open /b/orders-1", "sync /b/directory.id", "remove /b/clean-stop"} {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				network, files, starts := memnet.NewHosts(t), memfs.New(1<<30), uint64(0)
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
				defer cancel()
				run := func(use func(*kgo.Client)) {
					starts++
					b, err := startOn(env.Env{FS: files, Network: network.Host("127.0.0.1:9093"), Rand: env.SeededRand(starts)}, raftfsm.MemoryBackend(),
						Config{Settings: map[string]string{"log.dirs": "/a,/b", "http.listen": "off"}})
					require.NoError(t, err)
					defer func() { require.NoError(t, b.Stop()) }()
					require.NoError(t, b.WaitReady(ctx))
					client, err := kgo.NewClient(append(admin.ClientOptions(), kgo.SeedBrokers(b.Addr()), kgo.DisableIdempotentWrite(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
						kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
							return network.Host("127.0.0.9:1").Dial(ctx, address)
						}))...)
					require.NoError(t, err)
					defer client.Close()
					use(client)
				}
				produce := func(client *kgo.Client, partition int32) int64 {
					record, err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Partition: partition}).First()
					require.NoError(t, err)
					return record.Offset
				}
				run(func(client *kgo.Client) {
					_, err := kadm.NewClient(client).CreateTopic(ctx, 2, 1, nil, "orders")
					require.NoError(t, err)
					require.Zero(t, produce(client, 0)+produce(client, 1))
				})

				var hung atomic.Bool
				resume := make(chan struct{})
				files.SetHook(func(op memfs.Op, path string) error {
					if strings.HasPrefix(path, "/b") && (hung.Load() || strings.HasPrefix(fmt.Sprint(op, " ", path), first)) {
						hung.Store(true)
						<-resume
					}
					return nil
				})
				run(func(client *kgo.Client) {
					require.EqualValues(t, 1, produce(client, 0))
					time.Sleep(time.Second)
					status, err := admin.NewClient(client).QuickStatus(ctx)
					require.NoError(t, err)
					require.Contains(t, fmt.Sprint(status.Problems()), "the log directory /b of broker 1 has failed")
					require.Contains(t, fmt.Sprint(status.Problems()), "its disk hung for 30 s while the broker was starting")
				})

				close(resume)
				synctest.Wait()
				run(func(client *kgo.Client) { require.EqualValues(t, 1, produce(client, 1)) })
			})
		})
	}
}
