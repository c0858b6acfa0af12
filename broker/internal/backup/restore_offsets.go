package backup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// parallelCommits is how many groups wait for their offsets to be replicated at once.
const parallelCommits = 64

// maxOffsetsAtOnce keeps a group's batch small, even with the largest metadata on each offset.
const maxOffsetsAtOnce = 1000

// translateOffsets returns the offsets under the restored topics' IDs, given by their IDs in the backup. An offset
// beyond the restored records is lowered, or its group would skip those that are written next.
func translateOffsets(groups []group.SavedGroup, ids map[metadata.TopicID]metadata.TopicID, image *metadata.Image) (translated []group.SavedGroup) {
	for _, g := range groups {
		var offsets []group.SavedOffset
		for _, o := range g.Offsets {
			if id, restored := ids[o.Key.Topic]; restored {
				o.Key.Topic = id
				o.Offset = min(o.Offset, copyIn(image, o.Key).TailEnd)
				offsets = append(offsets, o)
			}
		}
		for g.Offsets = range slices.Chunk(offsets, maxOffsetsAtOnce) {
			translated = append(translated, g)
		}
	}
	return translated
}

// restoreGroups sends offsets to their coordinators, until each has stored or refused them.
func (r *restoration) restoreGroups(ctx context.Context, groups []group.SavedGroup) (err error) {
	var refused []string
	progressAt := time.Now()
	for backoff := (notify.Backoff{Limit: maxPause}); len(groups) > 0; {
		before := len(groups)
		if err = r.CreateOffsetsTopic(ctx); err == nil {
			groups, err = r.sendGroups(ctx, groups, &refused)
		}
		if len(groups) < before {
			progressAt = time.Now()
		} else if time.Since(progressAt) >= electionPatience || !backoff.Wait(ctx, nil) {
			return refusal("the offsets of %d group(s) cannot be stored: %v", len(groups), cmp.Or(err, error(kerr.CoordinatorNotAvailable)))
		}
	}
	if len(refused) > 0 {
		r.incomplete = refusal("the topics are restored, but not the offsets of %d group(s), which must be set with 'ikada group seek': %s", len(refused), firstOf(refused))
	}
	return nil
}

// sendGroups sends one message to each coordinator. It returns the groups that are left, and the last reason for that.
func (r *restoration) sendGroups(ctx context.Context, groups []group.SavedGroup, refused *[]string) (left []group.SavedGroup, cause error) {
	image := r.Cluster.Image()
	sent, sizes := map[int32][]group.SavedGroup{}, map[int32]int{}
	for _, g := range groups {
		if p := coordinator.Locate(image, internaltopic.Offsets, g.ID); p == nil || p.Leader == metadata.NoBroker || sizes[p.Leader] >= messageBytes {
			left = append(left, g)
		} else {
			sent[p.Leader], sizes[p.Leader] = append(sent[p.Leader], g), sizes[p.Leader]+sizeOf(g)
		}
	}
	for _, a := range r.askEach(ctx, slices.Sorted(maps.Keys(sent)), func(id int32) PeerRequest { return PeerRequest{Version: image.Version(), Groups: sent[id]} }) {
		for i, g := range sent[a.broker] {
			switch {
			case a.err != nil || i >= len(a.Refusals):
				left, cause = append(left, g), a.err
			case a.Refusals[i] == nil:
			case kerr.IsRetriable(a.Refusals[i]):
				left, cause = append(left, g), a.Refusals[i]
			default:
				*refused = append(*refused, fmt.Sprintf("%.200q (%v)", g.ID, a.Refusals[i]))
			}
		}
	}
	return left, cause
}

// restoreGroupsHere is the coordinator's side of sendGroups.
func (s *Service) restoreGroupsHere(ctx context.Context, groups []group.SavedGroup) []*kafkaerr.Error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	refusals := make([]*kafkaerr.Error, len(groups))
	var commits errgroup.Group
	commits.SetLimit(parallelCommits)
	for i, g := range groups {
		commits.Go(func() error {
			refusals[i] = kafkaerr.Of(s.Groups.RestoreGroup(ctx, g))
			return nil
		})
	}
	_ = commits.Wait() // Each error is a refusal.
	return refusals
}
