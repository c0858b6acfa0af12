package admin

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const consumersName = "consumers"

// groupReader asks the coordinators through Kafka's APIs, as the tree is read, and keeps the errors.
type groupReader struct {
	ctx    context.Context
	client *Client
	admin  *kadm.Client
	err    error
}

func (c *Client) readConsumers(ctx context.Context, path string, depth int) (*Node, error) {
	r := &groupReader{ctx: ctx, client: c, admin: kadm.NewClient(c.kafka)}
	node := Folder(Entry{consumersName, Source{Children: r.groups}}).Read(path, depth)
	return node, r.err
}

func (r *groupReader) ok(errs ...error) bool {
	if r.err == nil {
		r.err = errors.Join(errs...)
	}
	return r.err == nil
}

func (r *groupReader) groups(yield func(string, Source) bool) {
	listed, err := r.admin.ListGroups(r.ctx)
	for _, group := range listed.Sorted() {
		source := Folder(Entry{"ids", r.ids(group.Group)}, Entry{"offsets", r.offsets(group)}, Entry{"owners", r.owners(group.Group)})
		source.Data = Leaf(map[string]any{"state": group.State, "protocol_type": group.ProtocolType, "coordinator": group.Coordinator}).Data
		// The groups of the coordinators that have answered can be read, even if another has not.
		if !yield(url.PathEscape(group.Group), source) {
			return
		}
	}
	r.ok(err)
}

// members is empty for a group that has been deleted since it was listed.
func (r *groupReader) members(name string) []Member {
	group := r.client.Groups(r.ctx, name)[name]
	if !errors.Is(group.Err, kerr.GroupIDNotFound) {
		r.ok(group.Err)
	}
	return group.Members
}

func (r *groupReader) ids(group string) Source {
	return Source{Children: func(yield func(string, Source) bool) {
		for _, m := range r.members(group) {
			if !yield(url.PathEscape(m.ID), Leaf(map[string]any{"client_id": m.ClientID, "host": m.Host})) {
				return
			}
		}
	}}
}

func (r *groupReader) owners(group string) Source {
	return byPartition(func(add func(string, int32, any)) {
		for _, m := range r.members(group) {
			m.Owns.Each(func(topic string, partition int32) { add(topic, partition, m.ID) })
		}
	})
}

func (r *groupReader) offsets(group kadm.ListedGroup) Source {
	return byPartition(func(add func(string, int32, any)) {
		offsets := r.client.Offsets(r.ctx, map[string]Group{group.Group: {Type: TypeOf(group)}})[group.Group]
		r.ok(offsets.FirstError())
		for topic, partitions := range offsets.Topics {
			for partition, offset := range partitions {
				add(topic, partition, offset.At)
			}
		}
	})
}

// byPartition has a folder for each topic, and in it a leaf for each partition, that list adds.
func byPartition(list func(add func(topic string, partition int32, data any))) Source {
	return Source{Children: func(yield func(string, Source) bool) {
		topics := map[string]map[int32]any{}
		list(func(topic string, partition int32, data any) {
			if topics[topic] == nil {
				topics[topic] = map[int32]any{}
			}
			topics[topic][partition] = data
		})
		for _, topic := range slices.Sorted(maps.Keys(topics)) {
			var leaves []Entry
			for _, partition := range slices.Sorted(maps.Keys(topics[topic])) {
				leaves = append(leaves, Entry{strconv.Itoa(int(partition)), Leaf(topics[topic][partition])})
			}
			if !yield(url.PathEscape(topic), Folder(leaves...)) {
				return
			}
		}
	}}
}
