package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/operations"
)

// Election is a partition that has got a new leader.
type Election struct {
	operations.Partition
	Leader *int32 `json:"leader"`
}

// Elect makes the first replica of each chosen partition its leader, or of every partition if chosen is nil. An
// unclean election instead gives a partition without a leader the running replica with the longest log, which
// may lose acknowledged records. There is a refusal for each partition that needed an election and had none.
func Elect(ctx context.Context, c *operations.Cluster, chosen kadm.TopicsSet, unclean bool) (elections []Election, refusals []error, err error) {
	how := kadm.ElectPreferredReplica
	if unclean {
		how = kadm.ElectLiveReplica
	}
	byTopic, err := c.Admin.ElectLeaders(ctx, how, chosen)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot elect leaders: %w", err)
	}
	layout, err := c.Layout(ctx)
	if err != nil {
		return nil, nil, err
	}
	var needed []operations.Partition
	for topic, results := range byTopic {
		for index, result := range results {
			if !errors.Is(result.Err, kerr.ElectionNotNeeded) {
				needed = append(needed, operations.Partition{Topic: topic, Index: index})
			}
		}
	}
	slices.SortFunc(needed, operations.Partition.Compare)
	elections = []Election{}
	for _, p := range needed {
		if result := byTopic[p.Topic][p.Index]; result.Err != nil {
			refusals = append(refusals, fmt.Errorf("cannot elect a leader for %s: %w", p, operations.BrokerError(result.Err, result.ErrMessage)))
		} else if now, visible := layout[p]; visible && now.Leader >= 0 {
			elections = append(elections, Election{p, &now.Leader})
		} else {
			elections = append(elections, Election{Partition: p})
		}
	}
	return elections, refusals, nil
}
