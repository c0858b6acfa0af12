package machine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
)

type (
	endpointPartitions = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
	endpointTopic      = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition
)

// endpoints tells the instances of a Streams application which of them can answer an interactive query
// about a partition. A change of one member's tasks rebuilds only the entry of its endpoint.
type endpoints struct {
	entries map[record.Endpoint]*endpointEntry
	// stale has the endpoints whose entries must be rebuilt.
	stale map[record.Endpoint]bool
	// sum adds up the entries' hashes.
	sum uint64
	// listed is nil if it is out of date. It is never modified, so responses share it.
	listed []endpointPartitions
}

// endpointEntry has the tasks of the members that share an endpoint, and the partitions that those read.
type endpointEntry struct {
	tasks      map[*member]assignment.Tasks
	partitions endpointPartitions
	hash       uint64
}

func newEndpoints() endpoints {
	return endpoints{entries: map[record.Endpoint]*endpointEntry{}, stale: map[record.Endpoint]bool{}}
}

// put adds a member, or takes note of its current tasks.
func (e *endpoints) put(m *member) {
	if m.Endpoint == (record.Endpoint{}) {
		return
	}
	entry := e.entries[m.Endpoint]
	if entry == nil {
		entry = &endpointEntry{tasks: map[*member]assignment.Tasks{}}
		e.entries[m.Endpoint] = entry
	}
	if before, known := entry.tasks[m]; !known || !slices.Equal(before, m.tasks.current.Assigned) {
		e.stale[m.Endpoint] = true
	}
	entry.tasks[m] = m.tasks.current.Assigned
}

func (e *endpoints) remove(m *member) {
	entry := e.entries[m.Endpoint]
	if entry == nil {
		return
	}
	delete(entry.tasks, m)
	if e.stale[m.Endpoint] = true; len(entry.tasks) == 0 {
		delete(e.entries, m.Endpoint)
		delete(e.stale, m.Endpoint)
		e.sum, e.listed = e.sum-entry.hash, nil
	}
}

// topicsChanged makes every entry stale.
func (e *endpoints) topicsChanged() {
	for endpoint := range e.entries {
		e.stale[endpoint] = true
	}
}

// update rebuilds the stale entries, and returns the epoch of the list. That is a hash, or 0 if the list is
// empty. Members only send it back. A counter would have to be stored, or else a new coordinator could reuse
// a number for other contents.
func (e *endpoints) update(inputs map[string][]topology.Input) int32 {
	for endpoint := range e.stale {
		entry := e.entries[endpoint]
		e.sum -= entry.hash
		entry.rebuild(endpoint, inputs)
		e.sum, e.listed = e.sum+entry.hash, nil
		delete(e.stale, endpoint)
	}
	if len(e.entries) == 0 {
		return 0
	}
	return int32(e.sum%math.MaxInt32) + 1
}

// list returns the entries as of the last update, in order. It is never nil, which in a response would mean
// no change.
func (e *endpoints) list() []endpointPartitions {
	if e.listed == nil {
		e.listed = make([]endpointPartitions, 0, len(e.entries))
		for _, entry := range e.entries {
			e.listed = append(e.listed, entry.partitions)
		}
		slices.SortFunc(e.listed, func(a, b endpointPartitions) int {
			return cmp.Or(cmp.Compare(a.UserEndpoint.Host, b.UserEndpoint.Host), cmp.Compare(a.UserEndpoint.Port, b.UserEndpoint.Port))
		})
	}
	return e.listed
}

func (entry *endpointEntry) rebuild(endpoint record.Endpoint, inputs map[string][]topology.Input) {
	tasks := assignment.NewSet(slices.Concat(slices.Collect(maps.Values(entry.tasks))...))
	entry.partitions = endpointPartitions{
		UserEndpoint: kmsg.Endpoint{Host: endpoint.Host, Port: endpoint.Port}, ActivePartitions: inputPartitions(tasks, assignment.Active, inputs),
	}
	for _, topic := range inputPartitions(tasks, assignment.Standby, inputs) {
		entry.partitions.StandbyPartitions = append(entry.partitions.StandbyPartitions,
			kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition(topic))
	}
	hash := sha256.Sum256((&kmsg.StreamsGroupHeartbeatResponse{PartitionsByUserEndpoint: []endpointPartitions{entry.partitions}}).AppendTo(nil))
	entry.hash = binary.BigEndian.Uint64(hash[:])
}

// inputPartitions returns the partitions that the tasks of a role read. A subtopology may read topics
// that have fewer partitions than it has tasks.
func inputPartitions(tasks assignment.Tasks, role assignment.Role, inputs map[string][]topology.Input) (topics []endpointTopic) {
	byTopic := map[string][]int32{}
	for id, indexes := range assignment.BySubtopology(tasks, role) {
		for _, input := range inputs[id] {
			count, _ := slices.BinarySearch(indexes, input.Partitions)
			if count == 0 {
				break // No later input has more partitions.
			}
			byTopic[input.Topic] = append(byTopic[input.Topic], indexes[:count]...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byTopic)) {
		topics = append(topics, endpointTopic{Topic: name, Partitions: byTopic[name]})
	}
	return topics
}
