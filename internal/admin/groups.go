package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The group protocols, as a Group's Type names them.
const (
	ClassicGroup  = "classic"
	ConsumerGroup = "consumer"
	ShareGroup    = "share"
	StreamsGroup  = "streams"
)

// TypeOf returns the Type of a listed group. Kafka's brokers capitalize it, and old ones leave it out.
func TypeOf(group kadm.ListedGroup) string {
	return strings.ToLower(cmp.Or(group.GroupType, ClassicGroup))
}

// consumerProtocol is the protocol type of the groups whose members read topics.
const consumerProtocol = "consumer"

// Group is what the group protocols have in common.
type Group struct {
	Type, ProtocolType, State, Assignor string
	Coordinator                         int32
	// Members are in order of ID.
	Members []Member
	// Inputs has the topics that a Streams group's topology reads, whether or not the group has members.
	Inputs []string
	// MissingSources has the source topics among them that do not exist, in order.
	MissingSources []string
	// Err is kerr.GroupIDNotFound for a group that does not exist.
	Err error
}

// Member belongs to a group of any protocol.
type Member struct {
	ID, ClientID, Host string
	InstanceID         *string
	Subscription       []string
	Owns               kadm.TopicsSet
}

var errUnanswered = errors.New("the broker's answer leaves it out")

// Groups describes each of the named groups. It sends Kafka's requests itself because kadm gives up
// on all of a coordinator's groups when the caller may not see one of them.
func (c *Client) Groups(ctx context.Context, names ...string) map[string]Group {
	groups := make(map[string]Group, len(names))
	for _, name := range names {
		groups[name] = Group{Err: errUnanswered}
	}
	// Every broker knows the classic request, which reports a group of another protocol as missing.
	if len(names) > 0 {
		c.describeClassic(ctx, names, groups)
	}
	if missing := missingAmong(names, groups); len(missing) > 0 {
		c.describeConsumer(ctx, missing, groups)
	}
	c.describeShareAndStreams(ctx, missingAmong(names, groups), groups)
	for _, group := range groups {
		slices.SortFunc(group.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	}
	return groups
}

func (c *Client) describeClassic(ctx context.Context, names []string, groups map[string]Group) {
	for _, shard := range c.toCoordinators(ctx, names, func(names []string) kmsg.Request { return &kmsg.DescribeGroupsRequest{Groups: names} }) {
		if shard.Err != nil {
			for _, name := range shard.Req.(*kmsg.DescribeGroupsRequest).Groups {
				groups[name] = Group{Err: shard.Err}
			}
			continue
		}
		for _, g := range shard.Resp.(*kmsg.DescribeGroupsResponse).Groups {
			group := Group{ClassicGroup, g.ProtocolType, g.State, g.Protocol, shard.Meta.NodeID, nil, nil, nil, kerr.ErrorForCode(g.ErrorCode)}
			if group.Err == nil && g.State == "Dead" { // Older versions of the request have no error for a missing group.
				group.Err = kerr.GroupIDNotFound
			}
			for _, m := range g.Members {
				group.Members = append(group.Members, classicMember(m, g.ProtocolType))
			}
			groups[g.Group] = group
		}
	}
}

func classicMember(m kmsg.DescribeGroupsResponseGroupMember, protocolType string) Member {
	member := Member{ID: m.MemberID, ClientID: m.ClientID, Host: strings.TrimPrefix(m.ClientHost, "/"), InstanceID: m.InstanceID}
	if protocolType != consumerProtocol {
		return member
	}
	// Both are empty during a rebalance, and clients differ in what follows the topics, so an error
	// here only means that the rest is absent.
	var subscription kmsg.ConsumerMemberMetadata
	var assignment kmsg.ConsumerMemberAssignment
	_, _ = subscription.ReadFrom(m.ProtocolMetadata), assignment.ReadFrom(m.MemberAssignment)
	member.Subscription = subscription.Topics
	for _, topic := range assignment.Topics {
		member.Owns.Add(topic.Topic, topic.Partitions...)
	}
	return member
}

func (c *Client) describeConsumer(ctx context.Context, names []string, groups map[string]Group) {
	for _, shard := range c.toCoordinators(ctx, names, func(names []string) kmsg.Request { return &kmsg.ConsumerGroupDescribeRequest{Groups: names} }) {
		if shard.Err != nil {
			for _, name := range shard.Req.(*kmsg.ConsumerGroupDescribeRequest).Groups {
				groups[name] = Group{Err: shard.Err}
			}
			continue
		}
		for _, g := range shard.Resp.(*kmsg.ConsumerGroupDescribeResponse).Groups {
			group := Group{ConsumerGroup, consumerProtocol, g.State, g.AssignorName, shard.Meta.NodeID, nil, nil, nil, kerr.ErrorForCode(g.ErrorCode)}
			for _, m := range g.Members {
				member := Member{m.MemberID, m.ClientID, strings.TrimPrefix(m.ClientHost, "/"), m.InstanceID, m.SubscribedTopics, nil}
				for _, topic := range m.Assignment.TopicPartitions {
					member.Owns.Add(topic.Topic, topic.Partitions...)
				}
				group.Members = append(group.Members, member)
			}
			groups[g.Group] = group
		}
	}
}
