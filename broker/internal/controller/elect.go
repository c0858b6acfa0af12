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

type electionRequest struct {
	Partitions []TopicPartition `cbor:"1,keyasint,omitempty"`
	Unclean    bool             `cbor:"2,keyasint,omitempty"`

	inquiries map[metadata.TopicIDPartition]inquiry
}

var electLeadersOp = define("elect-leaders", everyBroker, electLeaders)

// ElectLeaders elects the preferred leaders or, if unclean, gives each partition that has no leader
// the live replica with the longest log. It returns a refusal, or nil, for each partition.
func (c *Client) ElectLeaders(ctx context.Context, partitions []TopicPartition, unclean bool) ([]*kafkaerr.Error, error) {
	return electLeadersOp.call(ctx, c, electionRequest{Partitions: partitions, Unclean: unclean})
}

func (e *electionRequest) gather(ctx context.Context, t *term) {
	if e.Unclean {
		e.askLogEnds(ctx, t)
	} else {
		t.prepareHandovers(ctx, func(d *draft) { _, _ = electLeaders(d, *e) })
	}
}

// askLogEnds asks the live replicas, again if one has yet to learn that it has no leader.
func (e *electionRequest) askLogEnds(ctx context.Context, t *term) {
	ctx, cancel := context.WithTimeout(ctx, logEndsTimeout)
	defer cancel()
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		view := t.newDraft()
		questions := map[int32][]metadata.TopicIDPartition{}
		e.inquiries = map[metadata.TopicIDPartition]inquiry{}
		for _, ref := range e.Partitions {
			if partition, err := ref.find(view.image); err == nil && partition.Leader == metadata.NoBroker {
				for _, id := range filter(partition.Replicas, view.live) {
					e.inquiries[partition.Key] = inquiry{partition, map[int32]logAnswer{}}
					questions[id] = append(questions[id], partition.Key)
				}
			}
		}
		t.ask(ctx, view.image, questions, e.inquiries)
		unanswered := slices.ContainsFunc(slices.Collect(maps.Values(e.inquiries)), func(q inquiry) bool {
			return q.longest(view, filter(q.partition.Replicas, view.live)) == metadata.NoBroker
		})
		if !unanswered || !backoff.Wait(ctx, nil) {
			return
		}
	}
}

func electLeaders(d *draft, request electionRequest) ([]*kafkaerr.Error, error) {
	var revised revisions
	refusals := make([]*kafkaerr.Error, len(request.Partitions))
	elected := map[TopicPartition]bool{}
	for i, ref := range request.Partitions {
		partition, err := ref.find(d.image)
		if refusals[i] = kafkaerr.Of(err); err != nil || elected[ref] {
			continue
		}
		r := revise(partition)
		if request.Unclean {
			refusals[i] = electUnclean(d, r, request.inquiries[partition.Key])
		} else {
			refusals[i] = electPreferred(d, r)
		}
		if refusals[i] == nil {
			elected[ref] = true
			revised.add(r)
		}
	}
	d.write(revised...)
	return refusals, nil
}

func electPreferred(d *draft, r *revision) *kafkaerr.Error {
	if r.Leader == r.Replicas[0] {
		return kafkaerr.New(kerr.ElectionNotNeeded, "the preferred replica leads")
	}
	if !d.planned(r, func() { r.electPreferred(d.live) }) {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable,
			"the preferred replica, on broker %d, has not confirmed in time that it has every acknowledged record; try again", r.Replicas[0])
	}
	if r.Leader != r.Replicas[0] {
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not live and in sync", r.Replicas[0])
	}
	return nil
}

func electUnclean(d *draft, r *revision, q inquiry) *kafkaerr.Error {
	live := filter(r.Replicas, d.live)
	switch {
	case r.Leader != metadata.NoBroker:
		return kafkaerr.New(kerr.ElectionNotNeeded, "the partition has a leader")
	case len(live) == 0:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "none of the brokers %v is live", r.Replicas)
	case q.partition == nil || q.partition.PartitionEpoch != r.PartitionEpoch || q.longest(d, live) == metadata.NoBroker:
		return kafkaerr.New(kerr.EligibleLeadersNotAvailable, "not all of the live brokers %v have said how long their logs are; try again", live)
	}
	r.electAlone(q.longest(d, live), q)
	return nil
}
