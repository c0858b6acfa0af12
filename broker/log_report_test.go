package broker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/broker/recovery"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

func TestAQuorumRecoveryWaitsForALogThatIsOutOfReach(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ unreadable, logDirs string }{
		"it cannot be loaded":             {"/c/orders-0/log.state", "/b,/c"},
		"its topic ID cannot be read":     {"/c/orders-0/", "/b,/c"},
		"its directory has failed":        {"/c/", "/b,/c"},
		"its directory is not configured": {"/c/", "/b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			machine := func(files *memfs.FS) env.Env { return env.Env{FS: files, Network: env.TCP{}, Rand: env.OS().Rand} }
			ports, err := testport.Reserve()
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, ports.Release()) })
			start := func(files *memfs.FS, id int, logDirs string) memoryBroker {
				settings := map[string]string{
					"broker.id": fmt.Sprint(id), "log.dirs": logDirs, "listeners": "127.0.0.1:0", "http.listen": "off",
					"cluster.listen": ports.Addr(id), "cluster.join": ports.Addr(1),
				}
				if logDirs == "/b,/c" {
					settings["cordoned.log.dirs"] = "/b" // The log goes to /c, away from the metadata store.
				}
				b, err := startOn(machine(files), raftfsm.MemoryBackend(), Config{Settings: settings})
				require.NoError(t, err)
				t.Cleanup(func() { require.NoError(t, b.Stop()) })
				require.NoError(t, b.WaitReady(ctx))
				client, err := kgo.NewClient(append(admin.ClientOptions(), kgo.SeedBrokers(b.Addr()), kgo.MetadataMinAge(10*time.Millisecond))...)
				require.NoError(t, err)
				t.Cleanup(client.Close)
				return memoryBroker{b, t, ctx, client}
			}

			// The partition moves to broker 2 after the copy of broker 1 from which the cluster is recovered.
			files1, files2 := memfs.New(1<<40), memfs.New(1<<40)
			first := start(files1, 1, "/a")
			_, err = kadm.NewClient(first.client).CreateTopic(ctx, 1, 1, nil, "orders")
			require.NoError(t, err)
			first.produce("orders")
			second := start(files2, 2, "/b,/c")
			older := files1.CutPower(rand.New(rand.NewPCG(1, 1)), 1)
			_, err = kadm.NewClient(first.client).AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{"orders": {0: {2}}})
			require.NoError(t, err)
			eventually.True(t, "broker 1 has deleted its log", func() bool {
				_, err := files1.Size("/a/orders-0")
				return err != nil
			})
			require.EqualValues(t, 1, first.produce("orders"))
			require.NoError(t, second.Stop())
			require.NoError(t, first.Stop())
			node := config.Node{LogDirs: []string{"/a"}, MetadataDir: "/a/__cluster_metadata"}
			_, err = recovery.RecoverQuorum(ctx, recovery.Request{Env: machine(older), RaftBackend: raftfsm.MemoryBackend(), Node: node, Execute: true})
			require.NoError(t, err)

			files2.SetHook(func(op memfs.Op, path string) error {
				if op == memfs.Open && strings.HasPrefix(path, c.unreadable) {
					return syscall.EACCES
				}
				return nil
			})
			first = start(older, 1, "/a")
			second = start(files2, 2, c.logDirs)
			require.Never(t, func() bool {
				topics, err := kadm.NewClient(first.client).ListTopics(ctx, "orders")
				return err == nil && topics["orders"].Partitions[0].Leader >= 0
			}, time.Second, 50*time.Millisecond, "the shorter log leads")

			require.NoError(t, second.Stop())
			files2.SetHook(nil)
			start(files2, 2, "/b,/c")
			require.EqualValues(t, 2, first.produce("orders"))
		})
	}
}
