package recovery

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const surveyTimeout = 2 * time.Second

// survey gives the highest generation among the cluster's brokers that answer. It fails if one of
// them is a controller, since a recovery would have that cluster throw its metadata away.
func survey(ctx context.Context, cluster string, saved map[metadata.NodeID]string, seeds []string) (highest int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var mu sync.Mutex
	var calls errgroup.Group
	for _, address := range slices.Concat(seeds, slices.Collect(maps.Values(saved))) {
		calls.Go(func() error {
			other, reply, err := peer.Inspect(ctx, address)
			if err != nil || other.Cluster != cluster {
				return nil
			}
			if reply.Leads {
				return fmt.Errorf("the cluster has a controller, at %s, and needs no recovery; start this broker with --join %[1]s", other.Address)
			}
			mu.Lock()
			defer mu.Unlock()
			highest = max(highest, other.Generation.Number)
			return nil
		})
	}
	err = calls.Wait()
	return highest, err
}
