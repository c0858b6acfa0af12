package machine

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// consumerGroup is a group of the consumer protocol (KIP-848). Each partition has one owner.
type consumerGroup struct {
	subscriberGroup
	// owners maps each partition to the one member that has it assigned or is revoking it.
	owners map[metadata.TopicIDPartition]*member
	// assignorVotes counts the members that ask for each assignor.
	assignorVotes map[string]int
}

func newConsumerGroup() *consumerGroup {
	c := &consumerGroup{owners: map[metadata.TopicIDPartition]*member{}, assignorVotes: map[string]int{}}
	c.subscriberGroup = newSubscriberGroup(c, record.Consumer)
	return c
}

func (*consumerGroup) typeName() string { return "consumer" }

func (c *consumerGroup) listing() kmsg.ListGroupsResponseGroup {
	return newListing(c.typeName(), c.state())
}

func (*consumerGroup) membership(settings *config.Group) config.Membership { return settings.Consumer }

func (c *consumerGroup) index(m *member, sign int) {
	c.subscriberGroup.index(m, sign)
	adjustCount(c.assignorVotes, m.Assignor, sign)
}

// assignor returns the name of the assignor that most members ask for, or else the default.
func (c *consumerGroup) assignor(s *Step) string {
	return slices.MaxFunc(s.config.Assignors, func(a, b string) int { return cmp.Compare(c.assignorVotes[a], c.assignorVotes[b]) })
}

func (c *consumerGroup) assign(s *Step, members []*member) []assignment.Set {
	return assignment.Assignors[c.assignor(s)](c.groupSpec(members))
}

func (c *consumerGroup) setHeld(m *member, partitions assignment.Set, held bool) {
	for _, key := range partitions {
		if held {
			c.owners[key] = m
		} else {
			delete(c.owners, key)
		}
	}
}

func (c *consumerGroup) blocked(m *member, key metadata.TopicIDPartition) bool {
	owner := c.owners[key]
	return owner != nil && owner != m
}

func (c *consumerGroup) checkCommit(_ *Step, req *kmsg.OffsetCommitRequest, partitions []metadata.TopicIDPartition) error {
	return c.checkCommitOf(req, partitions)
}
