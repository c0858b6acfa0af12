package machine

import (
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// subscriberGroup is a modernGroup whose members subscribe to topics and get partitions. It has the
// modernRules that consumer groups and share groups have in common.
type subscriberGroup struct {
	modernGroup[metadata.TopicIDPartition]
	subscriptions subscriptions
}

func newSubscriberGroup(rules modernRules[metadata.TopicIDPartition], schema *record.Schema[metadata.TopicIDPartition]) subscriberGroup {
	return subscriberGroup{newModernGroup(rules, schema), subscriptions{byKey: map[string]*subscription{}}}
}

func (*subscriberGroup) progressOf(m *member) *progress[metadata.TopicIDPartition] {
	return &m.progress
}

func (g *subscriberGroup) index(m *member, sign int) {
	if sign > 0 {
		g.subscriptions.subscribe(m)
	} else {
		g.subscriptions.release(m.subscription)
	}
}

func (*subscriberGroup) affectsAssignment(old, details record.Member) bool {
	return subscriptionKey(old) != subscriptionKey(details) || old.Assignor != details.Assignor
}

func (g *subscriberGroup) withInputs(s *Step, epoch record.GroupEpoch) record.GroupEpoch {
	g.subscriptions.refresh(s.Inputs)
	epoch.Hash = g.subscriptions.hash
	return epoch
}

func (*subscriberGroup) wants(s *Step, m *member, partition metadata.TopicIDPartition) bool {
	topic := s.Image.Topic(partition.Topic)
	return topic != nil && m.subscription.topics[topic.Name] != nil
}

func (*subscriberGroup) standbysOf(assignment.Set) assignment.Set { return nil }

// groupSpec builds the assignor's input.
func (g *subscriberGroup) groupSpec(members []*member) assignment.GroupSpec {
	spec := assignment.GroupSpec{Topics: g.subscriptions.topics}
	topicIndexes := map[string]int{}
	for i, topic := range spec.Topics {
		topicIndexes[topic.Name] = i
	}
	indexes := map[*subscription]int{}
	for _, m := range members {
		if _, ok := indexes[m.subscription]; !ok {
			indexes[m.subscription] = len(indexes)
			var topics []int
			for name := range m.subscription.topics {
				topics = append(topics, topicIndexes[name])
			}
			spec.Subscriptions = append(spec.Subscriptions, topics)
		}
		spec.Members = append(spec.Members, assignment.Member{Subscription: indexes[m.subscription], Previous: m.target})
	}
	return spec
}

func (g *subscriberGroup) subscribed(s *Step) func(string) bool {
	g.subscriptions.refresh(s.Inputs)
	names := map[string]bool{}
	for _, topic := range g.subscriptions.topics {
		names[topic.Name] = true
	}
	return func(topic string) bool { return names[topic] }
}
