package backup

import (
	"context"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// A producer hears that its transaction is committed before the partitions have their markers. A restore aborts a
// transaction without a marker, so a backup on demand first waits for them.

func (s *Service) awaitMarkers(ctx context.Context, image *metadata.Image) error {
	var keys []metadata.TopicIDPartition
	if topic := image.TopicNamed(internaltopic.Transactions); topic != nil {
		for p := range image.PartitionsOf(topic.ID) {
			keys = append(keys, p.Key)
		}
	}
	if err := s.onLeaders(ctx, PeerRequest{Markers: true}, keys); err != nil {
		return refusal("the backup may lack the end of some committed transactions: %v", err)
	}
	return nil
}

// awaitMarkersHere is the coordinator's side of awaitMarkers. It returns the partitions that are done.
func (s *Service) awaitMarkersHere(ctx context.Context, keys []metadata.TopicIDPartition) (done []metadata.TopicIDPartition) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	image := s.Cluster.Image()
	for _, key := range keys {
		if p := image.Partition(key); p != nil && s.Transactions.AwaitMarkers(ctx, key.Partition, p.LeaderEpoch) == nil {
			done = append(done, key)
		}
	}
	return done
}
