package machine

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

func (c *simClient) actClassic() {
	switch {
	case c.sync != nil && !c.hung:
		req := c.sync
		c.sync = nil
		c.send(req, c.synced)
	case (c.mustJoin || c.leads && c.seenTopics != c.w.TopicChanges) && !c.hung:
		c.join()
	default:
		req := &kmsg.HeartbeatRequest{Group: simGroup, MemberID: c.id, InstanceID: c.instance, Generation: c.epoch}
		c.send(req, func(_ kmsg.Response, err error) {
			if err == nil {
				c.confirm()
			} else if c.handle(err) {
				c.mustJoin = true
			}
		})
	}
}

// handle reports whether the error came from the group rather than from the network or a failover.
func (c *simClient) handle(err error) bool {
	switch {
	case errors.Is(err, kerr.UnknownMemberID):
		c.id = ""
		c.lose()
	case errors.Is(err, kerr.IllegalGeneration):
		c.lose()
	default:
		return errors.Is(err, kerr.RebalanceInProgress)
	}
	return true
}

func (c *simClient) join() {
	if c.kind == eager {
		c.owned = nil
	}
	subscription := kmsg.ConsumerMemberMetadata{Version: 1, Topics: c.topics}
	for id, indexes := range assignment.ByTopic(c.owned) {
		if topic := c.w.Image.Topic(id); topic != nil {
			subscription.OwnedPartitions = append(subscription.OwnedPartitions,
				kmsg.ConsumerMemberMetadataOwnedPartition{Topic: topic.Name, Partitions: indexes})
		}
	}
	c.mustJoin = false
	c.send(&kmsg.JoinGroupRequest{
		Version: []int16{3, 5, 9}[c.w.random.IntN(3)], Group: simGroup, MemberID: c.id, InstanceID: c.instance,
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		ProtocolType: consumerProtocolType,
		Protocols:    []kmsg.JoinGroupRequestProtocol{{Name: "sim", Metadata: subscription.AppendTo(nil)}},
	}, c.joined)
}

func (c *simClient) joined(response kmsg.Response, err error) {
	if err != nil {
		c.handle(err)
		c.mustJoin = true
		return
	}
	resp := response.(*kmsg.JoinGroupResponse)
	if c.id = resp.MemberID; resp.ErrorCode == kerr.MemberIDRequired.Code {
		c.mustJoin = true
		return
	}
	// A restarted leader cannot know which topics its predecessor saw, so it goes on to rebalance.
	c.epoch, c.seenTopics = resp.Generation, 0
	c.leads = resp.LeaderID == c.id || c.instance != nil && strings.HasPrefix(resp.LeaderID, *c.instance)
	c.sync = &kmsg.SyncGroupRequest{Group: simGroup, MemberID: c.id, InstanceID: c.instance, Generation: c.epoch, Protocol: resp.Protocol}
	if c.w.fault(0.3) {
		c.idleTo = c.w.Now.Add(time.Duration(c.w.random.IntN(15)) * tick)
	}
	if resp.LeaderID == c.id && !resp.SkipAssignment {
		c.sync.GroupAssignment, c.seenTopics = c.lead(resp.Members), c.w.TopicChanges
	}
}

// lead assigns cooperatively: a partition that somebody else still owns goes to nobody.
func (c *simClient) lead(members []kmsg.JoinGroupResponseMember) (assignments []kmsg.SyncGroupRequestGroupAssignment) {
	image := c.w.Image
	problem := assignment.GroupSpec{Topics: slices.Collect(image.Topics())}
	claims := map[metadata.TopicIDPartition]map[int]bool{}
	for i, m := range members {
		subscription, err := readSubscription(m.ProtocolMetadata)
		require.NoError(c.w.t, err)
		var topics []int
		for t, topic := range problem.Topics {
			if slices.Contains(subscription.Topics, topic.Name) {
				topics = append(topics, t)
			}
		}
		owned := ownedPartitions(subscription, image)
		previous, _ := owned.Split(func(key metadata.TopicIDPartition) bool { return claims[key] == nil })
		for _, key := range owned {
			claimants := map[int]bool{i: true}
			maps.Copy(claimants, claims[key])
			claims[key] = claimants
		}
		problem.Subscriptions = append(problem.Subscriptions, topics)
		problem.Members = append(problem.Members, assignment.Member{Subscription: i, Previous: previous})
	}
	for i, target := range assignment.Uniform(problem) {
		given, _ := target.Split(func(key metadata.TopicIDPartition) bool {
			return claims[key] == nil || len(claims[key]) == 1 && claims[key][i]
		})
		assignments = append(assignments, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: members[i].MemberID, MemberAssignment: encodeAssignment(given, 0, image),
		})
	}
	return assignments
}

func (c *simClient) synced(response kmsg.Response, err error) {
	if err != nil {
		c.handle(err)
		c.mustJoin = true
		return
	}
	embedded, err := readAssignment(response.(*kmsg.SyncGroupResponse).MemberAssignment)
	require.NoError(c.w.t, err)
	assigned := assignedPartitions(embedded, c.w.Image)
	_, revoked := c.owned.Split(assigned.Has)
	c.owned, c.mustJoin = assigned, c.mustJoin || len(revoked) > 0
	c.confirm()
}
