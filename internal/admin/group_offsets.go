package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupOffsets is where a group of any type stands, by topic and partition.
type GroupOffsets struct {
	Topics map[string]map[int32]GroupOffset
	// Err says why Topics may lack some. A group that does not exist has no offsets, and no error.
	Err error
}

// GroupOffset is a committed offset or, for a share group, the start offset: the first that it has not finished.
type GroupOffset struct {
	At       int64
	Metadata string
	// ShareLag is the lag that the coordinator of a share group reports, or Unknown. It leaves out the
	// records after At that are finished, which the group's offsets alone do not show.
	ShareLag int64
	Err      error
}

// add ignores a partition in which the group has no offset.
func (g *GroupOffsets) add(topic string, partition int32, offset GroupOffset) {
	if offset.At < 0 && offset.Err == nil {
		return
	}
	if g.Topics == nil {
		g.Topics = map[string]map[int32]GroupOffset{}
	}
	if g.Topics[topic] == nil {
		g.Topics[topic] = map[int32]GroupOffset{}
	}
	g.Topics[topic][partition] = offset
}

// FirstError is the error of the group or of any of its partitions.
func (g GroupOffsets) FirstError() error {
	err := g.Err
	for _, partitions := range g.Topics {
		for _, offset := range partitions {
			err = cmp.Or(err, offset.Err)
		}
	}
	return err
}

// Offsets reads the offsets of groups, of which it needs only the types.
func (c *Client) Offsets(ctx context.Context, groups map[string]Group) map[string]GroupOffsets {
	offsets := make(map[string]GroupOffsets, len(groups))
	var share, others []string
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		if offsets[name] = (GroupOffsets{Err: errUnanswered}); groups[name].Type == ShareGroup {
			share = append(share, name)
		} else {
			others = append(others, name)
		}
	}
	if len(share) > 0 {
		c.readShareOffsets(ctx, share, offsets)
	}
	if c.isBound() && len(others) > 0 {
		c.readCommittedOffsets(ctx, others, offsets)
		return offsets
	}
	for name, response := range kadm.NewClient(c.kafka).FetchManyOffsets(ctx, others...) {
		found := GroupOffsets{Err: unlessMissing(response.Err)}
		response.Fetched.Each(func(o kadm.OffsetResponse) {
			found.add(o.Topic, o.Partition, GroupOffset{o.At, o.Metadata, Unknown, o.Err})
		})
		offsets[name] = found
	}
	return offsets
}

// readShareOffsets sends the request itself, for the same reason as Groups.
func (c *Client) readShareOffsets(ctx context.Context, names []string, offsets map[string]GroupOffsets) {
	for _, shard := range c.toCoordinators(ctx, names, func(names []string) kmsg.Request {
		request := new(kmsg.DescribeShareGroupOffsetsRequest)
		for _, name := range names {
			request.Groups = append(request.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: name})
		}
		return request
	}) {
		if shard.Err != nil {
			for _, g := range shard.Req.(*kmsg.DescribeShareGroupOffsetsRequest).Groups {
				offsets[g.GroupID] = GroupOffsets{Err: shard.Err}
			}
			continue
		}
		for _, g := range shard.Resp.(*kmsg.DescribeShareGroupOffsetsResponse).Groups {
			found := GroupOffsets{Err: unlessMissing(kerr.ErrorForCode(g.ErrorCode))}
			for _, topic := range g.Topics {
				for _, p := range topic.Partitions {
					found.add(topic.Topic, p.Partition, GroupOffset{p.StartOffset, "", max(p.Lag, Unknown), kerr.ErrorForCode(p.ErrorCode)})
				}
			}
			offsets[g.GroupID] = found
		}
	}
}

func unlessMissing(err error) error {
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	return err
}
