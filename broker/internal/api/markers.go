package api

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// Mark appends a marker to a partition that this broker leads, and returns the wait for its commit.
func (s *Service) Mark(ctx context.Context, p txn.TopicPartition, marker batch.Marker) (committed func(context.Context) error, err error) {
	leader, err := s.leader(ctx, p.Topic, p.Partition, -1)
	if err != nil {
		return nil, err
	}
	var end int64
	if p.Topic == metadata.OffsetsTopic {
		end, err = s.Groups.AppendTxnMarker(ctx, p.Partition, marker)
	} else {
		var wakeups replication.Wakeups
		defer wakeups.Flush()
		appended, appendErr := leader.Append(marker.Batch(), replication.AckAll, &wakeups)
		end, err = appended.EndOffset, appendErr
	}
	// If the groups wrote in a later epoch than leader's, this wait fails, and the marker is sent again.
	return func(ctx context.Context) error { return leader.Await(ctx, end, replication.AckAll) }, err
}
