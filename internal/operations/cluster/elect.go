package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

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
	needed, err := requestElections(ctx, c, chosen, unclean)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot elect leaders: %w", err)
	}
	layout, err := c.Layout(ctx)
	if err != nil {
		return nil, nil, err
	}
	elections = []Election{}
	for _, p := range slices.SortedFunc(maps.Keys(needed), operations.Partition.Compare) {
		if refusal := needed[p]; refusal != nil {
			refusals = append(refusals, fmt.Errorf("cannot elect a leader for %s: %w", p, refusal))
		} else if now, visible := layout[p]; visible && now.Leader >= 0 {
			elections = append(elections, Election{p, &now.Leader})
		} else {
			elections = append(elections, Election{Partition: p})
		}
	}
	return elections, refusals, nil
}

// requestElections returns the partitions that needed an election, each with its refusal or nil. It does without
// kadm, which drops the reason if the whole request fails: the protocol has room for that only beside each partition.
func requestElections(ctx context.Context, c *operations.Cluster, chosen kadm.TopicsSet, unclean bool) (map[operations.Partition]error, error) {
	request := kmsg.ElectLeadersRequest{ElectionType: int8(kadm.ElectPreferredReplica), TimeoutMillis: c.BrokerWaitMillis()}
	if unclean {
		request.ElectionType = int8(kadm.ElectLiveReplica)
	}
	for _, topic := range chosen.IntoList() {
		request.Topics = append(request.Topics, kmsg.ElectLeadersRequestTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	needed, failure := map[operations.Partition]error{}, kerr.ErrorForCode(response.ErrorCode)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			refusal := kerr.ErrorForCode(p.ErrorCode)
			if p.ErrorMessage != nil {
				refusal = operations.BrokerError(refusal, *p.ErrorMessage)
			}
			if failure != nil {
				return nil, cmp.Or(refusal, failure)
			}
			if !errors.Is(refusal, kerr.ElectionNotNeeded) {
				needed[operations.Partition{Topic: topic.Topic, Index: p.Partition}] = refusal
			}
		}
	}
	return needed, failure
}
