package machine

import (
	"maps"
	"slices"
)

// Positions is where a group stands in the topics that count toward its lag.
type Positions struct {
	Group, State string
	Share        bool
	// Topics has, by name, each topic that the group has offsets in or subscribes to. The topic may not exist, and
	// its partitions are in no order.
	Topics map[string][]Position
}

// Position is a committed offset or, for a share group, a start offset.
type Position struct {
	Partition int32
	Offset    int64
	// Finished counts the records after Offset that a share group has finished.
	Finished int64
}

// Positions returns those of one group or, for nil, of every group in no order.
func (s *Step) Positions(id *string) (all []Positions) {
	if id == nil {
		for _, g := range s.machine.groups {
			all = append(all, s.positionsOf(g))
		}
	} else if g := s.machine.groups[*id]; g != nil {
		all = append(all, s.positionsOf(g))
	}
	return all
}

func (s *Step) positionsOf(g *group) Positions {
	topics := map[string][]Position{}
	for _, name := range s.subscribedNames(g) {
		topics[name] = nil
	}
	for at, offset := range g.offsets {
		topic := s.Image.Topic(offset.Topic)
		if topic != nil && at.index < topic.PartitionCount && offset.Offset >= 0 {
			topics[at.topic] = append(topics[at.topic], Position{Partition: at.index, Offset: s.withinFailover(offset, topic, at.index).Offset})
		}
	}
	if g.isShareGroup() {
		for key, state := range g.shareStates() {
			if topic := s.Image.Topic(key.Topic); topic != nil && key.Partition < topic.PartitionCount {
				start, next := state.Progress.StartOffset(), state.Progress.Next
				topics[topic.Name] = append(topics[topic.Name], Position{key.Partition, start, next - start - state.Progress.Lag(next)})
			}
		}
	}
	return Positions{g.id, g.listing().GroupState, g.isShareGroup(), topics}
}

// subscribedNames returns the topics that the members read, or that a Streams group's topology does. It may repeat some.
func (s *Step) subscribedNames(g *group) (names []string) {
	switch p := g.protocol.(type) {
	case *classicGroup:
		for _, m := range p.byID {
			if subscription, err := readSubscription(m.Protocols[0].Metadata); err == nil && p.protocolType == consumerProtocolType {
				names = append(names, subscription.Topics...)
			}
		}
	case *consumerGroup:
		return p.subscriptions.allNames(s.Inputs)
	case *shareGroup:
		return p.subscriptions.allNames(s.Inputs)
	case *streamsGroup:
		return slices.Collect(maps.Keys(p.readers))
	}
	return names
}

// allNames returns the topics that the subscriptions name or match.
func (all *subscriptions) allNames(in Inputs) (names []string) {
	all.refresh(in)
	for _, topic := range all.topics {
		names = append(names, topic.Name)
	}
	for _, sub := range all.byKey {
		names = append(names, sub.names...)
	}
	return names
}
