package group

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// withBatchDeadline gives all groups of a request one commit timeout to share, so that a stalled
// partition delays the request only once. After the deadline, groups that need no wait are still
// answered.
func (c *Coordinator) withBatchDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, c.commitTimeout)
}

// ListGroups lists the groups that this broker coordinates, sorted by ID.
func (c *Coordinator) ListGroups(ctx context.Context, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	resp := &kmsg.ListGroupsResponse{Version: req.Version}
	wantedState, wantedType := newFilter(req.StatesFilter), newFilter(req.TypesFilter)
	for _, partition := range c.runtime.Partitions() {
		var groups []kmsg.ListGroupsResponseGroup
		s, err := c.runtime.At(ctx, partition)
		if err == nil {
			err = s.do(ctx, func(step *machine.Step) error {
				groups = step.ListGroups()
				return nil
			})
		}
		if errors.Is(err, kerr.NotCoordinator) {
			continue
		} else if err != nil {
			return &kmsg.ListGroupsResponse{Version: req.Version, ErrorCode: kafkaerr.Code(err)}
		}
		for _, group := range groups {
			if wantedState(group.GroupState) && wantedType(group.GroupType) {
				resp.Groups = append(resp.Groups, group)
			}
		}
	}
	slices.SortFunc(resp.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return cmp.Compare(a.Group, b.Group) })
	return resp
}

// newFilter returns a function that matches the given words, ignoring case. With no words, it matches
// everything.
func newFilter(words []string) func(string) bool {
	wanted := map[string]bool{}
	for _, word := range words {
		wanted[strings.ToLower(strings.TrimSpace(word))] = true
	}
	return func(word string) bool { return len(wanted) == 0 || wanted[strings.ToLower(word)] }
}

// DescribeGroups describes classic groups.
func (c *Coordinator) DescribeGroups(ctx context.Context, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	describe := func(step *machine.Step, id string) (kmsg.DescribeGroupsResponseGroup, error) {
		return step.DescribeGroup(id, req.Version), nil
	}
	refused := func(id string, err error) kmsg.DescribeGroupsResponseGroup {
		group := kmsg.NewDescribeGroupsResponseGroup()
		group.Group, group.ErrorCode = id, kafkaerr.Code(err)
		return group
	}
	return &kmsg.DescribeGroupsResponse{Version: req.Version, Groups: describeEach(ctx, c, req.Groups, describe, refused)}
}

// describeEach describes each of the groups once. refused makes the entry for one that cannot be described.
func describeEach[T any](ctx context.Context, c *Coordinator, ids []string,
	describe func(*machine.Step, string) (T, error), refused func(string, error) T,
) (groups []T) {
	ctx, cancel := c.withBatchDeadline(ctx)
	defer cancel()
	for _, id := range withoutRepeats(ids) {
		group, err := doWithResult(ctx, c, id, func(step *machine.Step) (T, error) { return describe(step, id) })
		if err != nil {
			group = refused(id, err)
		}
		groups = append(groups, group)
	}
	return groups
}

// ConsumerGroupDescribe describes consumer groups.
func (c *Coordinator) ConsumerGroupDescribe(ctx context.Context, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	groups := describeEach(ctx, c, req.Groups, (*machine.Step).ConsumerGroupDescribe, RefusedConsumerGroup)
	return &kmsg.ConsumerGroupDescribeResponse{Version: req.Version, Groups: groups}
}

// RefusedConsumerGroup returns the entry for a consumer group that is not described because of err.
func RefusedConsumerGroup(id string, err error) kmsg.ConsumerGroupDescribeResponseGroup {
	group := kmsg.NewConsumerGroupDescribeResponseGroup()
	group.Group, group.ErrorCode, group.ErrorMessage = id, kafkaerr.Code(err), kafkaerr.Message(err)
	return group
}

// DeleteGroups deletes empty groups with their offsets.
func (c *Coordinator) DeleteGroups(ctx context.Context, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	ctx, cancel := c.withBatchDeadline(ctx)
	defer cancel()
	resp := &kmsg.DeleteGroupsResponse{Version: req.Version}
	for _, id := range withoutRepeats(req.Groups) {
		err := c.do(ctx, id, func(step *machine.Step) error { return step.DeleteGroup(id) })
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	return resp
}

// withoutRepeats removes duplicate IDs, so that a small request cannot ask for a large group many
// times.
func withoutRepeats(ids []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}
