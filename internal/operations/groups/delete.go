package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Delete deletes groups with their offsets, and returns the names of those that it has deleted. If one does not
// exist or has members, it deletes none.
func Delete(ctx context.Context, c *operations.Cluster, names ...string) (deleted []string, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		g, err := lookUpExisting(ctx, c, name)
		if err = cmp.Or(err, g.requireIdle("delete it")); err != nil {
			return nil, err
		}
	}
	var responses kadm.DeleteGroupResponses
	err = c.Routed(func(c *operations.Cluster) (err error) {
		responses, err = c.Admin.DeleteGroups(ctx, names...)
		return err
	})
	for _, response := range responses.Sorted() {
		if response.Err == nil {
			deleted = append(deleted, response.Group)
			continue
		}
		err = errors.Join(err, fmt.Errorf("cannot delete group %q: %w", response.Group, operations.BrokerError(response.Err, response.ErrMessage)))
	}
	return deleted, err
}

// DeleteOffsets deletes a group's offsets in some topics, and returns them in the form that an import takes. It
// deletes none if the group has no offsets in one of the topics, or if a member reads one. A dry run only checks that.
func DeleteOffsets(ctx context.Context, c *operations.Cluster, name string, dryRun bool, topics ...string) (Export, error) {
	g, err := lookUpExisting(ctx, c, name)
	if err != nil {
		return Export{}, err
	}
	offsets, err := g.offsets(ctx, c)
	if err != nil {
		return Export{}, err
	}
	chosen := map[string]map[int32]admin.GroupOffset{}
	for _, topic := range topics {
		if chosen[topic] = offsets[topic]; chosen[topic] == nil {
			return Export{}, noOffsetsIn(name, topic, slices.Sorted(maps.Keys(offsets)))
		} else if err := g.requireUnread(topic); err != nil {
			return Export{}, err
		}
	}
	if !dryRun {
		err = allOrNone(ctx, c, slices.Sorted(maps.Keys(chosen)), func(c *operations.Cluster, topics []string) error {
			return g.deleteOffsets(ctx, c, topics, chosen)
		})
	}
	if err != nil {
		return Export{}, fmt.Errorf("cannot delete the offsets of group %q: %w", name, err)
	}
	return Export{name, g.Type == admin.ShareGroup, listOffsets(chosen)}, nil
}

func noOffsetsIn(name, topic string, others []string) error {
	if near, found := operations.NearName(topic, others); found {
		return operations.NotFound("group %q has no offsets in topic %q; did you mean %q?", name, topic, near)
	}
	return operations.NotFound("group %q has no offsets in topic %q", name, topic)
}

// requireUnread refuses to delete the offsets of a topic that a member reads. A share group must have no members at all.
func (g group) requireUnread(topic string) error {
	if g.Type == admin.ShareGroup {
		return g.requireIdle("delete its offsets")
	}
	for _, m := range g.Members {
		if len(m.Owns[topic]) > 0 || slices.Contains(m.Subscription, topic) {
			return operations.Conflict("group %q reads topic %q, with client %q on %s; stop its consumers of that topic before you delete their offsets",
				g.Name, topic, m.ClientID, m.Host)
		}
	}
	return nil
}

func (g group) deleteOffsets(ctx context.Context, c *operations.Cluster, topics []string, offsets map[string]map[int32]admin.GroupOffset) error {
	if g.Type == admin.ShareGroup {
		responses, err := c.Admin.DeleteShareGroupOffsets(ctx, g.Name, topics...)
		return cmp.Or(err, responses.Error())
	}
	var partitions kadm.TopicsSet
	for _, topic := range topics {
		partitions.Add(topic, slices.Collect(maps.Keys(offsets[topic]))...)
	}
	responses, err := c.Admin.DeleteOffsets(ctx, g.Name, partitions)
	return cmp.Or(err, responses.Error())
}
