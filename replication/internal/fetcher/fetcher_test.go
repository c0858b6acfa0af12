package fetcher

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

func TestAddingMisplacedPartitionsAgainGivesTheNewNumberOfFetchers(t *testing.T) {
	settings, err := config.Load(config.Sources{Overrides: map[string]string{"num.replica.fetchers": "1"}})
	require.NoError(t, err)
	var routines sync.WaitGroup
	defer routines.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	m := New(ctx, Options{Settings: settings, Routines: &routines, Logger: zap.NewNop(), Dial: func(ctx context.Context, _ int32) (net.Conn, stream.Version, error) {
		<-ctx.Done()
		return nil, stream.V1, ctx.Err()
	}})
	partitions := make([]*Partition, 40)
	for _, count := range []int{1, 4, 3, 1} {
		m.SetFetchers(count)
		for i, p := range partitions {
			if p != nil && p.Misplaced() {
				p.Remove()
			} else if p != nil {
				continue
			}
			partitions[i] = m.Add(metadata.TopicIDPartition{Partition: int32(i)}, 2, int32(i/20), nil)
			for _, other := range partitions {
				require.False(t, other != nil && other.fetcher == partitions[i].fetcher && other.logDir != partitions[i].logDir,
					"log directories share no fetcher, even during the change")
			}
		}
		require.Len(t, m.fetchers, 2*count, "for each of two log directories")
	}
}
