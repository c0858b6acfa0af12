package link

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// cuts has the first offset that a reversal removes, for each partition that loses any.
type cuts map[operations.Partition]int64

// plannedCuts are where the other cluster stopped copying. A cut is made lower if that lies inside a batch.
func plannedCuts(topics []admin.MirrorTopic) cuts {
	planned := cuts{}
	for _, topic := range topics {
		for _, p := range topic.Partitions {
			if p.End > p.StopOffset {
				planned[operations.Partition{Topic: topic.Topic, Index: p.Partition}] = p.StopOffset
			}
		}
	}
	return planned
}

// lowerOffsets moves back the groups that have read beyond the cuts, since other records will take those offsets. With
// checkOnly it only makes sure that no such group has members.
func lowerOffsets(ctx context.Context, c *client.Client, at cuts, checkOnly bool) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	listed, err := c.ListGroups(ctx)
	if err != nil {
		return fmt.Errorf("cannot list the groups: %w", err)
	}
	for _, group := range listed.Sorted() {
		isShare := group.ProtocolType == admin.ShareGroup
		lowered, err := at.offsetsFor(ctx, c, group.Group, isShare)
		switch {
		case err != nil:
			return err
		case len(lowered) == 0:
		case group.State != "Empty":
			return fmt.Errorf("group %q has read records that are about to be removed, and still has members here; stop them", group.Group)
		case !checkOnly:
			if err := storeOffsets(ctx, c, group.Group, isShare, lowered); err != nil {
				return fmt.Errorf("cannot move group %q back: %w", group.Group, err)
			}
		}
	}
	return nil
}

// offsetsFor returns the offsets to store for a group. A share group may have finished records anywhere after its start
// offset, and forgets them only when that is set, so it gets one even if it starts before the cut.
func (at cuts) offsetsFor(ctx context.Context, c *client.Client, group string, isShare bool) (lowered kadm.Offsets, err error) {
	described := admin.Group{}
	if isShare {
		described.Type = admin.ShareGroup
	}
	stored := c.Ikada.Offsets(ctx, map[string]admin.Group{group: described})[group]
	err = stored.Err
	for topic, offsets := range stored.Topics {
		for index, offset := range offsets {
			limit, isCut := at[operations.Partition{Topic: topic, Index: index}]
			if isCut {
				err = cmp.Or(err, offset.Err)
			}
			if isCut && (offset.At > limit || isShare && offset.At >= 0) {
				lowered.AddOffset(topic, index, min(offset.At, limit), -1)
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot get the offsets of group %q: %w", group, err)
	}
	return lowered, nil
}

func storeOffsets(ctx context.Context, c *client.Client, group string, isShare bool, offsets kadm.Offsets) error {
	if !isShare {
		return c.Admin.CommitAllOffsets(ctx, group, offsets)
	}
	responses, err := c.Admin.AlterShareGroupOffsets(ctx, group, offsets)
	return cmp.Or(err, responses.Error())
}
