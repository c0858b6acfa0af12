package admin

import (
	"cmp"
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The Kafka client asks a broker of its own choice where coordinators and leaders are. If that one is frozen, the
// requests for all groups fail. So a Client that is bound to one broker asks that one, and routes the requests itself.

// isBound reports whether the Client comes from At, or from Through with one broker.
func (c *Client) isBound() bool {
	_, bound := c.requestor.(*kgo.Broker)
	return bound
}

// toCoordinators sends each coordinator of some groups the request that build makes for its part of them.
func (c *Client) toCoordinators(ctx context.Context, names []string, build func(names []string) kmsg.Request) (shards []kgo.ResponseShard) {
	if !c.isBound() {
		return c.kafka.RequestSharded(ctx, build(names))
	}
	found, err := (&kmsg.FindCoordinatorRequest{CoordinatorKeys: names}).RequestWith(ctx, c.requestor)
	if err != nil {
		return []kgo.ResponseShard{{Req: build(names), Err: err}}
	}
	byBroker := map[int32][]string{}
	for _, coordinator := range found.Coordinators {
		if err := kerr.ErrorForCode(coordinator.ErrorCode); err != nil {
			shards = append(shards, kgo.ResponseShard{Req: build([]string{coordinator.Key}), Err: err})
		} else {
			byBroker[coordinator.NodeID] = append(byBroker[coordinator.NodeID], coordinator.Key)
		}
	}
	return append(shards, c.toBrokers(ctx, byBroker, build)...)
}

// toBrokers sends each broker the request that build makes of its part, side by side.
func (c *Client) toBrokers(ctx context.Context, parts map[int32][]string, build func([]string) kmsg.Request) []kgo.ResponseShard {
	shards := make([]kgo.ResponseShard, 0, len(parts))
	var sending sync.WaitGroup
	for id, part := range parts {
		shards = append(shards, kgo.ResponseShard{Meta: kgo.BrokerMetadata{NodeID: id}, Req: build(part)})
		shard := &shards[len(shards)-1]
		sending.Go(func() { shard.Resp, shard.Err = c.kafka.Broker(int(id)).RetriableRequest(ctx, shard.Req) })
	}
	sending.Wait()
	return shards
}

// offsetFetchByName is an OffsetFetch request of a version whose response names topics, and does not give their IDs.
type offsetFetchByName struct{ kmsg.OffsetFetchRequest }

func (*offsetFetchByName) MaxVersion() int16 { return 9 }

// readCommittedOffsets is for a bound Client, whose brokers all take several groups in one request.
func (c *Client) readCommittedOffsets(ctx context.Context, names []string, offsets map[string]GroupOffsets) {
	for _, shard := range c.toCoordinators(ctx, names, func(names []string) kmsg.Request {
		request := new(offsetFetchByName)
		for _, name := range names {
			request.Groups = append(request.Groups, kmsg.OffsetFetchRequestGroup{Group: name, MemberEpoch: -1})
		}
		return request
	}) {
		if shard.Err != nil {
			for _, g := range shard.Req.(*offsetFetchByName).Groups {
				offsets[g.Group] = GroupOffsets{Err: shard.Err}
			}
			continue
		}
		for _, g := range shard.Resp.(*kmsg.OffsetFetchResponse).Groups {
			found := GroupOffsets{Err: unlessMissing(kerr.ErrorForCode(g.ErrorCode))}
			for _, topic := range g.Topics {
				for _, p := range topic.Partitions {
					found.add(topic.Topic, p.Partition, GroupOffset{p.Offset, *cmp.Or(p.Metadata, new(string)), Unknown, kerr.ErrorForCode(p.ErrorCode)})
				}
			}
			offsets[g.Group] = found
		}
	}
}
