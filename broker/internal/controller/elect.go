package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/refusal"
	"github.com/ikada-io/ikada/metadata"
)

type electionRequest struct {
	Partitions []PartitionRef `cbor:"1,keyasint,omitempty"`
	Unclean    bool           `cbor:"2,keyasint,omitempty"`

	inquiries map[metadata.PartitionKey]inquiry
}

var electLeadersOp = define("elect-leaders", everyBroker, electLeaders)

// ElectLeaders elects the preferred leaders or, if unclean, gives each partition that has no leader
// the live replica with the longest log. It returns a refusal, or nil, for each partition.
func (c *Client) ElectLeaders(ctx context.Context, partitions []PartitionRef, unclean bool) ([]*refusal.Error, error) {
	return electLeadersOp.call(ctx, c, electionRequest{Partitions: partitions, Unclean: unclean})
}

// gather asks the live replicas for their log ends, again if one has yet to learn that it has no leader.
func (e *electionRequest) gather(ctx context.Context, t *term) {
	ctx, cancel := context.WithTimeout(ctx, logEndsTimeout)
	defer cancel()
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); e.Unclean; {
		view := t.newDraft()
		questions := map[int32][]metadata.PartitionKey{}
		e.inquiries = map[metadata.PartitionKey]inquiry{}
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

func electLeaders(d *draft, request electionRequest) ([]*refusal.Error, error) {
	var revised revisions
	refusals := make([]*refusal.Error, len(request.Partitions))
	elected := map[PartitionRef]bool{}
	for i, ref := range request.Partitions {
		partition, err := ref.find(d.image)
		if refusals[i] = asRefusal(err); err != nil || elected[ref] {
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

func electPreferred(d *draft, r *revision) *refusal.Error {
	if r.Leader == r.Replicas[0] {
		return refusal.New(kerr.ElectionNotNeeded, "the preferred replica leads")
	}
	if !r.electPreferred(d.live) {
		return refusal.New(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not live and in sync", r.Replicas[0])
	}
	return nil
}

func electUnclean(d *draft, r *revision, q inquiry) *refusal.Error {
	live := filter(r.Replicas, d.live)
	switch {
	case r.Leader != metadata.NoBroker:
		return refusal.New(kerr.ElectionNotNeeded, "the partition has a leader")
	case len(live) == 0:
		return refusal.New(kerr.EligibleLeadersNotAvailable, "none of the brokers %v is live", r.Replicas)
	case q.partition == nil || q.partition.Epoch != r.Epoch || q.longest(d, live) == metadata.NoBroker:
		return refusal.New(kerr.EligibleLeadersNotAvailable, "not all of the live brokers %v have said how long their logs are; try again", live)
	}
	r.Leader = q.longest(d, live)
	r.ISR, r.Eligible = []int32{r.Leader}, nil
	return nil
}

// restoreLeaders elects the preferred leaders that are wanted, of settled partitions.
func restoreLeaders(d *draft, wanted map[int32]bool) {
	d.revisePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if !wanted[partition.Replicas[0]] || !displaced(partition) {
			return nil
		}
		r := revise(partition)
		r.electPreferred(d.live)
		return r.finishIfChanged()
	})
}

func displaced(partition *metadata.Partition) bool {
	return partition.Move == nil && partition.Leader != metadata.NoBroker && partition.Leader != partition.Replicas[0]
}

// settleTime is how long a returning broker is in sync before it leads again, so that one which
// fails soon after each start does not take its partitions down with it.
const settleTime = 5 * time.Second

// homecomings decides when preferred leaders are elected unasked.
type homecomings struct {
	lastRound time.Time
	// restored holds the epoch in which each broker has had its partitions back.
	restored map[int32]int64
	// inSync holds since when a returning process is in sync wherever it is preferred.
	inSync map[process]time.Time
}

func newHomecomings(now time.Time) *homecomings {
	return &homecomings{now, map[int32]int64{}, map[process]time.Time{}}
}

// due names the brokers that are to lead their partitions again.
func (h *homecomings) due(image *metadata.Image, now time.Time, interval time.Duration) map[int32]bool {
	round := now.Sub(h.lastRound) >= interval
	if round {
		h.lastRound = now
	}
	due, waiting := map[int32]bool{}, map[process]time.Time{}
	for broker := range image.Brokers() {
		p := processOf(broker)
		since, seen := h.inSync[p]
		switch {
		case broker.State != metadata.Live:
			delete(h.restored, broker.ID)
		case round || seen && now.Sub(since) >= settleTime:
			due[broker.ID], h.restored[broker.ID] = true, broker.Epoch
		case seen:
			waiting[p] = since
		case h.restored[broker.ID] != broker.Epoch:
			if claims, ready := claimsOf(image, broker.ID); claims == 0 {
				h.restored[broker.ID] = broker.Epoch
			} else if ready == claims {
				waiting[p] = now
			}
		}
	}
	h.inSync = waiting
	return due
}

// claimsOf counts the partitions that others lead in a broker's stead, and those it is in sync for.
func claimsOf(image *metadata.Image, id int32) (claims, ready int) {
	for partition := range image.Partitions() {
		if partition.Replicas[0] == id && displaced(partition) {
			claims++
			if slices.Contains(partition.ISR, id) {
				ready++
			}
		}
	}
	return claims, ready
}
