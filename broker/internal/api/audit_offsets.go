package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/metadata"
)

// offsetsEvent describes a change of a group's offsets. It covers the keys of after, in which -1 stands for no offset.
func offsetsEvent(id string, image *metadata.Image, before, after group.Offsets) audit.Event {
	event := audit.Event{Resource: audit.Resource{Type: audit.Group, Name: id}, Effect: audit.Altered}
	partitions := map[topicPartition]metadata.TopicIDPartition{}
	for key := range after {
		if topic := image.Topic(key.Topic); topic != nil {
			partitions[topicPartition{topic.Name, key.Partition}] = key
		}
	}
	for _, p := range slices.SortedFunc(maps.Keys(partitions), topicPartition.compare) {
		change := audit.Change{Name: fmt.Sprintf("offset of %s-%d", p.topic, p.index)}
		if old, found := before[partitions[p]]; found {
			change.Old = offsetText(old)
		}
		change.New = offsetText(after[partitions[p]])
		event.Changes = append(event.Changes, change)
	}
	return event
}

func offsetText(offset int64) *string {
	if offset == -1 {
		return nil
	}
	return new(strconv.FormatInt(offset, 10))
}

// removals returns the argument of offsetsEvent that removes the chosen offsets.
func removals(before group.Offsets, chosen func(metadata.TopicIDPartition) bool) group.Offsets {
	after := group.Offsets{}
	for key := range before {
		if chosen(key) {
			after[key] = -1
		}
	}
	return after
}

// beginOffsetChanges records a change of a group's offsets, which after derives from the present ones. It fails if this
// broker is not the group's coordinator.
func (c *caller) beginOffsetChanges(ctx context.Context, groups *group.Coordinator, id string, after func(before group.Offsets) group.Offsets) error {
	if !c.access.audit.Active() {
		return nil
	}
	before, err := groups.Offsets(ctx, id)
	if err != nil {
		return err
	}
	return c.beginGroupChanges(ctx, offsetsEvent(id, c.access.image(), before, after(before)))
}

// beginOffsetDeletion is beginOffsetChanges for an OffsetDelete request.
func (c *caller) beginOffsetDeletion(ctx context.Context, groups *group.Coordinator, request *kmsg.OffsetDeleteRequest) error {
	return c.beginOffsetChanges(ctx, groups, request.Group, func(group.Offsets) group.Offsets {
		after, image := group.Offsets{}, c.access.image()
		for _, asked := range request.Topics {
			for i, topic := 0, image.TopicNamed(asked.Topic); topic != nil && i < len(asked.Partitions); i++ {
				if index := asked.Partitions[i].Partition; index >= 0 && index < topic.PartitionCount {
					after[metadata.TopicIDPartition{Topic: topic.ID, Partition: index}] = -1
				}
			}
		}
		return after
	})
}

// beginGroupDeletions records the deletion of groups, and returns those that may now be deleted. It passes each other one to refuse.
func (c *caller) beginGroupDeletions(ctx context.Context, groups *group.Coordinator, ids []string, refuse func(string, error)) []string {
	if !c.access.audit.Active() {
		return ids
	}
	var events []audit.Event
	var deletable []string
	for id, before := range groups.OffsetsOfDeletable(ctx, ids, refuse) {
		event := offsetsEvent(id, c.access.image(), before, removals(before, func(metadata.TopicIDPartition) bool { return true }))
		event.Effect = audit.Deleted
		events, deletable = append(events, event), append(deletable, id)
	}
	err := c.beginGroupChanges(ctx, events...)
	return filterAllowed(deletable, func(string) error { return err }, refuse)
}
