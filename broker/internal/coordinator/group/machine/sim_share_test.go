package machine

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/metadata"
)

// actShare sends a share consumer's heartbeat. It has nothing to revoke, so it follows each assignment at
// once.
func (c *simClient) actShare() {
	req := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: simGroup, MemberID: c.id, MemberEpoch: c.epoch}
	if c.sendAll || c.epoch == epochJoin {
		req.SubscribedTopicNames = append(slices.Clone(c.topics), "absent")
	}
	c.sendHeartbeat(req, func(response kmsg.Response) {
		resp := response.(*kmsg.ShareGroupHeartbeatResponse)
		if c.epoch = resp.MemberEpoch; resp.Assignment != nil {
			var keys []metadata.TopicIDPartition
			for _, topic := range resp.Assignment.TopicPartitions {
				keys = assignment.AppendKeys(keys, topic.TopicID, topic.Partitions)
			}
			c.owned = assignment.NewSet(keys)
		}
		c.confirm()
	})
}

// unsettledShares checks that every wanted partition has a consumer, and every consumer a partition.
func (w *world) unsettledShares(running []*simClient) string {
	busy := map[*simClient]bool{}
	for topic := range w.Image.Topics() {
		subscribers := 0
		for _, c := range running {
			if c.wants(topic.Name) {
				subscribers++
				busy[c] = len(c.owned) > 0
			}
		}
		for index := range topic.PartitionCount {
			owners := slices.DeleteFunc(slices.Clone(running), func(c *simClient) bool {
				return !c.owned.Has(metadata.TopicIDPartition{Topic: topic.ID, Partition: index})
			})
			if (subscribers > 0) != (len(owners) > 0) || slices.ContainsFunc(owners, func(c *simClient) bool { return !c.wants(topic.Name) }) {
				return fmt.Sprintf("%s-%d is shared by %v", topic.Name, index, owners)
			}
		}
	}
	for c, ok := range busy {
		if !ok {
			return fmt.Sprintf("%v is idle", c)
		}
	}
	return ""
}
