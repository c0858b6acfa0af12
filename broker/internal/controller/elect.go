package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

type ElectionRequest struct {
	Partitions []TopicPartition `cbor:"1,keyasint,omitempty"`
	Unclean    bool             `cbor:"2,keyasint,omitempty"`

	Queries map[metadata.TopicIDPartition]LogEndQuery
}

var electLeadersOp = define("elect-leaders", everyBroker, ElectLeaders)

// ElectLeaders elects the preferred leaders or, if unclean, gives each partition that has no leader
// the live replica with the longest log. It returns a refusal, or nil, for each partition.
func (c *Client) ElectLeaders(ctx context.Context, partitions []TopicPartition, unclean bool) ([]*kafkaerr.Error, error) {
	return electLeadersOp.call(ctx, c, ElectionRequest{Partitions: partitions, Unclean: unclean})
}

func (e *ElectionRequest) gather(ctx context.Context, t *activeController) {
	if e.Unclean {
		e.askLogEnds(ctx, t)
	} else {
		t.prepareTransfers(ctx, func(d *Draft) { _, _ = ElectLeaders(d, *e) })
	}
}

// askLogEnds asks the live replicas, again if one has yet to learn that it has no leader.
func (e *ElectionRequest) askLogEnds(ctx context.Context, t *activeController) {
	ctx, cancel := context.WithTimeout(ctx, logEndsTimeout)
	defer cancel()
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		view := t.newDraft()
		questions := map[int32][]metadata.TopicIDPartition{}
		e.Queries = map[metadata.TopicIDPartition]LogEndQuery{}
		for _, ref := range e.Partitions {
			if partition, err := ref.find(view.image); err == nil && partition.Leader == metadata.NoBroker {
				for _, id := range filter(partition.Replicas, view.IsLive) {
					e.Queries[partition.Key] = LogEndQuery{partition, map[int32]LogEndAnswer{}}
					questions[id] = append(questions[id], partition.Key)
				}
			}
		}
		t.askLogEnds(ctx, view.image, questions, e.Queries)
		unanswered := slices.ContainsFunc(slices.Collect(maps.Values(e.Queries)), func(q LogEndQuery) bool {
			return q.longest(view, filter(q.Partition.Replicas, view.IsLive)) == metadata.NoBroker
		})
		if !unanswered || !backoff.Wait(ctx, nil) {
			return
		}
	}
}

func ElectLeaders(d *Draft, request ElectionRequest) ([]*kafkaerr.Error, error) {
	var changed partitionRecords
	refusals := make([]*kafkaerr.Error, len(request.Partitions))
	elected := map[TopicPartition]bool{}
	for i, ref := range request.Partitions {
		partition, err := ref.find(d.image)
		if refusals[i] = kafkaerr.Of(err); err != nil || elected[ref] {
			continue
		}
		r := changePartition(partition)
		if request.Unclean {
			refusals[i] = electUnclean(d, r, request.Queries[partition.Key])
		} else {
			refusals[i] = electPreferred(d, r)
		}
		if refusals[i] == nil {
			elected[ref] = true
			changed.add(r)
		}
	}
	d.write(changed...)
	return refusals, nil
}

func electPreferred(d *Draft, r *partitionChange) *kafkaerr.Error {
	if r.Leader == r.Replicas[0] {
		return kafkaerr.New(kerr.ElectionNotNeeded, "the preferred replica leads")
	}
	if !d.changeLeaderSafely(r, func() { r.electPreferred(d.IsLive) }) {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable,
			"the preferred replica, on broker %d, has not confirmed in time that it has every acknowledged record; try again", r.Replicas[0])
	}
	if r.Leader != r.Replicas[0] {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not live and in sync", r.Replicas[0])
	}
	return nil
}

func electUnclean(d *Draft, r *partitionChange, q LogEndQuery) *kafkaerr.Error {
	live := filter(r.Replicas, d.IsLive)
	switch {
	case r.Leader != metadata.NoBroker:
		return kafkaerr.New(kerr.ElectionNotNeeded, "the partition has a leader")
	case len(live) == 0:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "none of the brokers %v is live", r.Replicas)
	case q.Partition == nil || q.Partition.PartitionEpoch != r.PartitionEpoch || q.longest(d, live) == metadata.NoBroker:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "not all of the live brokers %v have said how long their logs are; try again", live)
	}
	r.electLongestLog(q.longest(d, live), q)
	return nil
}
