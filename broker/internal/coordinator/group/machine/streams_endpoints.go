package machine

import (
	"hash/crc32"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
)

// endpointInformation tells the instances of a Streams application which of them can answer an
// interactive query about a partition. It is never modified, so responses share it.
type endpointInformation struct {
	partitions []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
	// epoch is a checksum of partitions, or 0 if there are none. Members only send it back. A counter would
	// have to be stored, or else a new coordinator could reuse a number for other contents.
	epoch int32
}

// endpointChanged is called when a member's details or tasks change.
func (g *streamsGroup) endpointChanged(m *member) {
	if m.Endpoint != (record.Endpoint{}) {
		g.endpoints = nil
	}
}

// currentEndpoints lists each endpoint once, with the tasks of all the members that share it.
func (g *streamsGroup) currentEndpoints() *endpointInformation {
	if g.endpoints != nil {
		return g.endpoints
	}
	var endpoints []record.Endpoint
	tasks := map[record.Endpoint][]assignment.Task{}
	for _, m := range g.inStableOrder() {
		if m.Endpoint == (record.Endpoint{}) {
			continue
		}
		if _, seen := tasks[m.Endpoint]; !seen {
			endpoints = append(endpoints, m.Endpoint)
		}
		tasks[m.Endpoint] = append(tasks[m.Endpoint], m.tasks.current.Assigned...)
	}
	g.endpoints = &endpointInformation{partitions: []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint{}}
	for _, endpoint := range endpoints {
		set := assignment.NewSet(tasks[endpoint])
		entry := kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint{
			UserEndpoint: kmsg.Endpoint{Host: endpoint.Host, Port: endpoint.Port}, ActivePartitions: g.inputPartitions(set, assignment.Active),
		}
		for _, topic := range g.inputPartitions(set, assignment.Standby) {
			entry.StandbyPartitions = append(entry.StandbyPartitions, kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition(topic))
		}
		g.endpoints.partitions = append(g.endpoints.partitions, entry)
	}
	if len(endpoints) > 0 {
		encoded := (&kmsg.StreamsGroupHeartbeatResponse{PartitionsByUserEndpoint: g.endpoints.partitions}).AppendTo(nil)
		g.endpoints.epoch = int32(crc32.ChecksumIEEE(encoded)%math.MaxInt32) + 1
	}
	return g.endpoints
}

// inputPartitions returns the partitions that the tasks of a role read. A subtopology may read topics
// that have fewer partitions than it has tasks.
func (g *streamsGroup) inputPartitions(tasks assignment.Tasks, role assignment.Role) (topics []kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition) {
	byTopic := map[string][]int32{}
	for id, indexes := range assignment.BySubtopology(tasks, role) {
		for _, name := range topology.Inputs(g.topology.Subtopologies[g.subtopologies[id]]) {
			if count, _ := slices.BinarySearch(indexes, g.configured.Partitions[name]); count > 0 {
				byTopic[name] = append(byTopic[name], indexes[:count]...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byTopic)) {
		topics = append(topics, kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition{Topic: name, Partitions: byTopic[name]})
	}
	return topics
}
