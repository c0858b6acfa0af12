package machine

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
)

func TestAChangeOfTasksRebuildsOnlyItsEndpoint(t *testing.T) {
	g := newStreamsGroup(topology.Topology{})
	inputs := map[string][]topology.Input{"0": {{Topic: "wide", Partitions: 2}, {Topic: "narrow", Partitions: 1}}}
	give := func(m *member, partition int32) {
		g.setCurrent(m, record.CurrentTasks{Assigned: assignment.Tasks{{Subtopology: "0", Partition: partition}}})
	}
	a, b := &member{id: "a"}, &member{id: "b"}
	for i, m := range []*member{a, b} {
		m.Endpoint.Host = m.id
		g.addMember(m)
		give(m, int32(i))
	}
	first := g.endpoints.update(inputs)
	require.Equal(t, []endpointTopic{{Topic: "wide", Partitions: []int32{1}}}, g.endpoints.list()[1].ActivePartitions)

	give(a, 0)
	require.Empty(t, g.endpoints.stale, "the member's tasks are the same")
	give(a, 1)
	require.Equal(t, []record.Endpoint{a.Endpoint}, slices.Collect(maps.Keys(g.endpoints.stale)))
	give(b, 0)
	require.NotEqual(t, first, g.endpoints.update(inputs))
	require.Len(t, g.endpoints.list()[1].ActivePartitions, 2)
	give(a, 0)
	give(b, 1)
	require.Equal(t, first, g.endpoints.update(inputs))

	g.index(a, -1)
	require.NotEqual(t, first, g.endpoints.update(inputs))
	require.Len(t, g.endpoints.list(), 1)
}
