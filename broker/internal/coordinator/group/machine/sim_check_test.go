package machine

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// checkOwners goes by what the clients believe, and never looks into the coordinator.
func (w *world) checkOwners() map[metadata.TopicIDPartition]*simClient {
	owners := map[metadata.TopicIDPartition]*simClient{}
	for _, client := range w.clients {
		if !client.processing() || client.kind == shareProtocol {
			continue
		}
		for _, key := range client.owned {
			if other := owners[key]; other != nil && w.Image.Topic(key.Topic) != nil {
				w.t.Fatalf("partition %d-%d has two owners: %v and %v", key.Topic[0], key.Partition, other, client)
			}
			owners[key] = client
		}
	}
	return owners
}

// checkReplay compares the live group with one built from the log. A classic rebalance in
// progress is the one thing that the log does not have.
func (w *world) checkReplay() {
	live := w.machine.groups[simGroup]
	if live == nil || len(live.stored)+len(live.offsets) == 0 {
		require.Empty(w.t, w.replay().groups)
		return
	}
	replayed := w.replay().groups[simGroup]
	require.Equal(w.t, live.offsets, replayed.offsets)
	if state := live.listing().GroupState; state != statePreparing && state != stateCompleting {
		require.Equal(w.t, dump(live), dump(replayed))
	}
}

func dump(g *group) []string {
	lines := []string{fmt.Sprint(g.listing())}
	switch p := g.protocol.(type) {
	case *classicGroup:
		lines = append(lines, fmt.Sprint(p.generation, p.leader, p.protocolName))
		for _, m := range p.inJoinOrder() {
			lines = append(lines, fmt.Sprintf("%s %v %x", m.id, m.Member, m.assignment))
		}
	case *consumerGroup:
		lines = append(p.dump(lines), fmt.Sprint(len(p.owners), p.assignorVotes, p.protocolCounts))
	case *shareGroup:
		lines = p.dump(lines)
	case *streamsGroup:
		lines = append(p.dump(lines), fmt.Sprint(len(p.holders), p.topology))
	}
	return lines
}

func (g *modernGroup[U]) dump(lines []string) []string {
	lines = append(lines, fmt.Sprint(g.epoch, g.targetEpoch, g.bytes))
	for _, m := range g.inStableOrder() {
		p := g.rules.progressOf(m)
		lines = append(lines, fmt.Sprintf("%s %v %v %x", m.id, m.Member, p.target, g.schema.Current.Value(p.current).AppendTo(nil)))
	}
	return lines
}

// settle runs without faults until the group has settled, and then sees that it stays so.
func (w *world) settle() {
	const quiet = 2 * rebalanceTimeout
	w.run(3 * sessionTimeout) // stopped members are gone after this
	for deadline := w.Now.Add(time.Minute); w.unsettled() != ""; w.run(time.Second) {
		require.True(w.t, w.Now.Before(deadline), "the group does not settle: %s\n%v", w.unsettled(), w.clients)
	}
	w.run(2 * time.Second)
	before := w.memberRecords()
	w.run(quiet)
	require.Empty(w.t, w.unsettled())
	require.Equal(w.t, before, w.memberRecords(), "a settled group goes on writing")
	w.checkReplay()
	w.checkOffsets()
}

func (w *world) memberRecords() (count int) {
	for _, stored := range w.log {
		for _, raw := range stored.records {
			if record.Kind(raw[0][1]) != record.KindOffsetCommit {
				count++
			}
		}
	}
	return count
}

// unsettled says what is not yet as it should be.
func (w *world) unsettled() string {
	running := slices.DeleteFunc(slices.Clone(w.clients), func(c *simClient) bool { return !c.running })
	g := w.machine.groups[simGroup]
	if len(running) == 0 && (g == nil || g.empty()) {
		return ""
	}
	if g == nil || g.members().size() != len(running) || g.listing().GroupState != stateStable {
		return "the group is not stable with the running clients as its members"
	}
	switch w.kinds[0] {
	case shareProtocol:
		return w.unsettledShares(running)
	case streamsProtocol:
		return w.unsettledTasks(running)
	}
	anyConsumerProtocol := slices.ContainsFunc(running, func(c *simClient) bool { return c.kind == consumerProtocol })
	if _, ok := g.protocol.(*consumerGroup); ok != anyConsumerProtocol {
		return "the group is of the wrong type"
	}
	owners := w.checkOwners()
	for topic := range w.Image.Topics() {
		wanted := slices.ContainsFunc(running, func(c *simClient) bool { return c.wants(topic.Name) })
		for index := range topic.PartitionCount {
			owner := owners[metadata.TopicIDPartition{Topic: topic.ID, Partition: index}]
			if wanted != (owner != nil) || wanted && !owner.wants(topic.Name) {
				return fmt.Sprintf("%s-%d is owned by %v", topic.Name, index, owner)
			}
		}
	}
	return ""
}

func (w *world) checkOffsets() {
	for key, acknowledged := range w.acknowledged {
		if topic := w.Image.Topic(key.Topic); topic != nil {
			w.step(func(s *Step) {
				s.find(simGroup)
				require.GreaterOrEqual(w.t, s.offsetOf(topic, key.Partition).Offset, acknowledged)
			})
		}
	}
}
