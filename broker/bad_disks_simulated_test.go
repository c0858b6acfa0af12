package broker

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// longestStall is how long one bad disk of three may hold up writes.
const longestStall = 5 * time.Second

// startSimulatedCluster is startDiskCluster in a synctest bubble. The client has its default back-offs and
// timeouts, because they are part of the time that users see.
func startSimulatedCluster(t *testing.T, clientOptions ...kgo.Opt) *diskCluster {
	network := memnet.NewHosts(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	c := &diskCluster{t: t, ctx: ctx, disks: map[int32]*faultyDisk{}}
	seeds := []string{"127.0.0.1:9093", "127.0.0.2:9093", "127.0.0.3:9093"}
	var brokers []*Broker
	for i, seed := range seeds {
		id := int32(i + 1)
		c.disks[id] = &faultyDisk{FS: memfs.New(1 << 30)}
		b, err := startOn(env.Env{FS: c.disks[id], Network: network.Host(seed), Rand: env.SeededRand(uint64(id))}, raftfsm.MemoryBackend(), Config{
			Logger: zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)).Named(fmt.Sprint(id)),
			Settings: map[string]string{
				"broker.id": fmt.Sprint(id), "log.dirs": "/a", "listeners": fmt.Sprintf("127.0.0.%d:9092", id), "http.listen": "off",
				"cluster.listen": seed, "cluster.join": strings.Join(seeds, ","),
			},
		})
		require.NoError(t, err)
		t.Cleanup(b.Kill)
		brokers, c.addresses = append(brokers, b), append(c.addresses, b.Addr())
	}
	for _, b := range brokers {
		require.NoError(t, b.WaitReady(ctx))
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return network.Host("127.0.0.9:1").Dial(ctx, address)
	}
	var err error
	c.client, err = kgo.NewClient(append(append(admin.ClientOptions(), clientOptions...),
		kgo.Dialer(dial), kgo.SeedBrokers(c.addresses...), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	require.NoError(t, err)
	t.Cleanup(c.client.Close)
	c.admin = kadm.NewClient(c.client)
	_, err = c.admin.CreateTopic(ctx, diskTestPartitions, 3, nil, "orders")
	require.NoError(t, err)
	_, _, err = c.client.ProducerID(ctx) // Writes would wait for it under a mutex, which stops synctest's clock.
	require.NoError(t, err)
	c.write()
	return c
}

// Only syncs are held up here. A write that hangs has others wait for a mutex, which stops synctest's clock.
func TestOneBadDiskHoldsUpWritesForLessThanFiveSeconds(t *testing.T) {
	faults := map[string]func(*diskCluster, int32){
		"full": func(c *diskCluster, id int32) { c.disks[id].full.Store(true) },
		"hung": func(c *diskCluster, id int32) { c.delay(id, "/a", time.Hour, memfs.Sync) },
		"slow": func(c *diskCluster, id int32) { c.delay(id, "/a", time.Second, memfs.Sync) },
	}
	acks := map[string][]kgo.Opt{"all": nil, "1": {kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()}}
	for state, fault := range faults {
		for name, clientOptions := range acks {
			for role, after := range map[string]int32{"controller": 0, "follower": 1} {
				t.Run(fmt.Sprintf("%s %s, acks=%s", state, role, name), func(t *testing.T) {
					t.Parallel()
					synctest.Test(t, func(t *testing.T) {
						c := startSimulatedCluster(t, clientOptions...)
						bad := (c.status().Controller+after-1)%3 + 1
						fault(c, bad)
						var heldUp time.Duration
						for began := time.Now(); time.Since(began) < 2*longestStall; time.Sleep(200 * time.Millisecond) {
							sent := time.Now()
							if c.write(); time.Since(sent) > 100*time.Millisecond {
								heldUp = time.Since(began)
							}
						}
						t.Log("the last write that was held up ended after", heldUp)
						require.Less(t, heldUp, longestStall)
						c.awaitInSync(bad, 0)
					})
				})
			}
		}
	}
}

func TestBrokersNameTheirHungDisksWhileNoQuorumCanRecordThat(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := startSimulatedCluster(t)
		for id := range c.disks {
			c.delay(id, "/a", time.Hour, memfs.Sync)
		}
		time.Sleep(8 * time.Second)
		for id := range c.disks {
			status, err := admin.NewClient(c.client).At(id).QuickStatus(c.ctx)
			require.NoError(t, err)
			problem := fmt.Sprintf("the log directory /a of broker %d is slow", id)
			require.Contains(t, fmt.Sprint(status.LocalProblems()), problem)
			require.Equal(t, 1, strings.Count(fmt.Sprint(status.Problems()), problem))
		}
	})
}
