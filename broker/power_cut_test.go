package broker

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// place is where a record of the topic orders is.
type place struct {
	partition int32
	offset    int64
}

// cutPowerUnderLoad cuts the power of all brokers in the middle of a run of writes, and returns the keys that
// had been acknowledged. Each unsynced change survives with the given probability.
func (c *diskCluster) cutPowerUnderLoad(round uint64, survival float64) map[place]string {
	const writes = 120
	var (
		mu           sync.Mutex
		acknowledged = map[place]string{}
		writers      sync.WaitGroup
		enough       = make(chan struct{})
	)
	for partition := range int32(diskTestPartitions) {
		writers.Go(func() {
			for i := 0; ; i++ {
				record := &kgo.Record{Partition: partition, Key: fmt.Append(nil, round, partition, i)}
				if i%10 == int(partition) { // A large batch bypasses the journal.
					record.Value = make([]byte, 300<<10)
					_, _ = rand.NewChaCha8([32]byte{}).Read(record.Value) // It never fails.
				}
				if c.client.ProduceSync(c.ctx, record).FirstErr() != nil {
					return
				}
				mu.Lock()
				if acknowledged[place{partition, record.Offset}] = string(record.Key); len(acknowledged) == writes {
					close(enough)
				}
				mu.Unlock()
			}
		})
	}
	select {
	case <-enough:
	case <-c.ctx.Done():
	}
	mu.Lock()
	beforeCut := maps.Clone(acknowledged)
	for id, disk := range c.disks {
		c.disks[id] = &faultyDisk{FS: disk.CutPower(rand.New(rand.NewPCG(round, uint64(id))), survival)}
	}
	mu.Unlock()
	c.client.Close()
	writers.Wait()
	for _, b := range c.brokers {
		b.Kill()
	}
	require.GreaterOrEqual(c.t, len(beforeCut), writes)
	return beforeCut
}

func (c *diskCluster) requireKeys(want map[place]string) {
	ends, err := c.admin.ListEndOffsets(c.ctx, "orders")
	require.NoError(c.t, err)
	require.NoError(c.t, ends.Error())
	var total int64
	ends.Each(func(end kadm.ListedOffset) { total += end.Offset })
	c.client.AddConsumeTopics("orders")
	got := map[place]string{}
	for int64(len(got)) < total {
		fetches := c.client.PollFetches(c.ctx)
		require.NoError(c.t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got[place{r.Partition, r.Offset}] = string(r.Key) })
	}
	for at, key := range want {
		require.Equal(c.t, key, got[at], "%+v", at)
	}
}

func TestAPowerCutOfEveryBrokerLosesNothingAtTheDefaults(t *testing.T) {
	c := startDiskCluster(t)
	for _, disk := range c.disks {
		eventually.NoError(t, func(context.Context) error {
			_, err := disk.List("/a/__journal")
			return err
		})
	}
	acknowledged := map[place]string{}
	for round, survival := range []float64{0, 0.5} {
		maps.Copy(acknowledged, c.cutPowerUnderLoad(uint64(round), survival))
		c.start(uint64(round + 1))
		c.write() // Each partition then has a leader, and has committed all that it holds.
		c.requireKeys(acknowledged)
		for id := range c.disks {
			c.awaitInSync(id, diskTestPartitions)
		}
	}
}
