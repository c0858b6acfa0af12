package machine

import (
	"cmp"
	"crypto/sha256"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// streamsGroup is the group of a Kafka Streams application (KIP-1071). Its members are the application's
// threads, and they are assigned the tasks of the topology that the first one brought. A task is active on
// one member, and each process has it at most once in any role.
type streamsGroup struct {
	modernGroup[assignment.Task]
	topology     topology.Topology
	topologyHash [sha256.Size]byte
	// topicNames has the topology's topics, sorted. readers has the subtopologies that read each topic.
	topicNames []string
	readers    map[string][]string
	// subtopologies maps IDs to indexes in topology.Subtopologies.
	subtopologies map[string]int

	// configured is the topology applied to the topics that topicsHash covers. Both are valid while fresh is
	// set and seenTopicChanges equals Inputs.TopicChanges.
	configured       topology.Configured
	topicsHash       int64
	fresh            bool
	seenTopicChanges uint64
	// creationFailure says why the last attempt to create the missing topics failed. The next waits until
	// createAfter. Both are cleared when one of the topics changes.
	creationFailure string
	createAfter     time.Time

	// holders has, for each task in each role, the members that have it assigned or are revoking it.
	holders   map[assignment.Task][]*member
	endpoints endpoints
	// reportedOffsets counts the task offsets that the members have reported.
	reportedOffsets int
}

func newStreamsGroup(t topology.Topology) *streamsGroup {
	g := &streamsGroup{
		topology: t, topologyHash: hashTopology(t), topicNames: slices.Compact(slices.Sorted(topology.Topics(t))), endpoints: newEndpoints(),
		readers: map[string][]string{}, subtopologies: map[string]int{}, holders: map[assignment.Task][]*member{},
	}
	for i, subtopology := range t.Subtopologies {
		g.subtopologies[subtopology.SubtopologyID] = i
		for _, name := range topology.Inputs(subtopology) {
			g.readers[name] = append(g.readers[name], subtopology.SubtopologyID)
		}
	}
	g.modernGroup = newModernGroup(g, record.Streams)
	return g
}

// restore also resumes the initial delay of a group that still waits for its first assignment. The delay's
// start is not stored, so it counts from the group's last record.
func (g *streamsGroup) restore(from *group, settings *config.Group, now time.Time) {
	g.modernGroup.restore(from, settings, now)
	if g.targetEpoch != g.epoch.Epoch && g.size() > 0 && !g.anyMember(func(m *member) bool { return len(m.tasks.target) > 0 }) {
		g.assignAfter = earliest(from.storedAt, now).Add(settings.Streams.InitialRebalanceDelay)
	}
}

func (g *streamsGroup) anyMember(test func(*member) bool) bool {
	for _, m := range g.byID {
		if test(m) {
			return true
		}
	}
	return false
}

// streamsRules has no type parameter, so that the linter sees which methods it needs.
type streamsRules interface{ modernRules[assignment.Task] }

var _ streamsRules = (*streamsGroup)(nil)

func (*streamsGroup) typeName() string { return "streams" }

func (g *streamsGroup) listing() kmsg.ListGroupsResponseGroup {
	if g.size() > 0 && g.epoch.ValidatedTopologyEpoch != g.topology.Epoch {
		return newListing(g.typeName(), stateNotReady)
	}
	return newListing(g.typeName(), g.state())
}

func (*streamsGroup) membership(settings *config.Group) config.Membership {
	return settings.Streams.Membership
}

func (*streamsGroup) progressOf(m *member) *progress[assignment.Task] { return &m.tasks }

func (g *streamsGroup) index(m *member, sign int) {
	if g.reportedOffsets += sign * (len(m.taskOffsets) + len(m.taskEndOffsets)); sign > 0 {
		g.endpoints.put(m)
	} else {
		g.endpoints.remove(m)
	}
}

func (*streamsGroup) affectsAssignment(old, details record.Member) bool {
	return old.ProcessID != details.ProcessID || old.TopologyEpoch != details.TopologyEpoch ||
		old.RackID != details.RackID || !slices.Equal(old.ClientTags, details.ClientTags)
}

// refresh brings configured up to date. It does no more than look up the topics unless one has changed.
func (g *streamsGroup) refresh(in Inputs) {
	if g.fresh && g.seenTopicChanges == in.TopicChanges {
		return
	}
	var topics []*metadata.Topic
	for _, name := range g.topicNames {
		if topic := in.Image.TopicNamed(name); topic != nil {
			topics = append(topics, topic)
		}
	}
	if hash := hashTopics(topics); !g.fresh || hash != g.topicsHash {
		g.configured, g.topicsHash = topology.Configure(g.topology, in.Image), hash
		g.creationFailure, g.createAfter = "", time.Time{}
		g.endpoints.topicsChanged()
	}
	g.fresh, g.seenTopicChanges = true, in.TopicChanges
}

func (g *streamsGroup) withInputs(s *Step, epoch record.GroupEpoch) record.GroupEpoch {
	g.refresh(s.Inputs)
	settings := s.settings().Streams
	tags := crc32.ChecksumIEEE([]byte(strings.Join(settings.RackAwareTags, ",")))
	epoch.Hash, epoch.ValidatedTopologyEpoch = g.topicsHash+int64(settings.StandbyReplicas)+int64(tags)<<32, -1
	if g.configured.Problem == nil {
		epoch.ValidatedTopologyEpoch = g.topology.Epoch
	}
	return epoch
}

func (g *streamsGroup) assign(s *Step, members []*member) []assignment.Tasks {
	spec := assignment.StreamsSpec{Subtopologies: g.configured.Subtopologies, Standbys: int(s.settings().Streams.StandbyReplicas)}
	for _, m := range members {
		offsets := make(map[assignment.Task]int64, len(m.taskOffsets))
		for _, reported := range m.taskOffsets {
			offsets[assignment.Task{Subtopology: reported.SubtopologyID, Partition: reported.Partition}] = reported.Offset
		}
		spec.Members = append(spec.Members, assignment.StreamsMember{
			Process: m.ProcessID, Location: m.location(s.settings().Streams.RackAwareTags), Previous: m.tasks.target, Offsets: offsets,
		})
	}
	return assignment.Sticky(spec)
}

// location returns the member's values for the first of the given client tags.
func (m *member) location(keys []string) (location assignment.Location) {
	for i := range min(len(keys), len(location)) {
		location[i], _ = m.clientTag(keys[i])
	}
	return location
}

func (m *member) clientTag(key string) (value string, found bool) {
	i, found := slices.BinarySearchFunc(m.ClientTags, key, func(tag record.ClientTag, key string) int { return cmp.Compare(tag.Key, key) })
	if !found {
		return "", false
	}
	return m.ClientTags[i].Value, true
}

// wants is always true, because the members of a Streams group have no subscriptions of their own.
func (*streamsGroup) wants(*Step, *member, assignment.Task) bool { return true }

func (g *streamsGroup) setHeld(m *member, tasks assignment.Tasks, held bool) {
	for _, task := range tasks {
		if held {
			g.holders[task] = append(g.holders[task], m)
		} else if g.holders[task] = slices.DeleteFunc(g.holders[task], func(holder *member) bool { return holder == m }); len(g.holders[task]) == 0 {
			delete(g.holders, task)
		}
	}
	if held {
		g.endpoints.put(m)
	}
}

func (g *streamsGroup) blocked(m *member, task assignment.Task) bool {
	other := func(holder *member) bool { return holder != m }
	sibling := func(holder *member) bool { return holder != m && holder.ProcessID == m.ProcessID }
	active, standby := g.holders[task.As(assignment.Active)], g.holders[task.As(assignment.Standby)]
	return task.Role == assignment.Active && slices.ContainsFunc(active, other) ||
		slices.ContainsFunc(active, sibling) || slices.ContainsFunc(standby, sibling)
}

func (*streamsGroup) standbysOf(tasks assignment.Tasks) (standbys assignment.Tasks) {
	for _, task := range tasks {
		if task.Role == assignment.Active {
			standbys = append(standbys, task.As(assignment.Standby))
		}
	}
	return standbys
}

// checkCommit takes each offset to belong to the active task that reads its partition.
func (g *streamsGroup) checkCommit(s *Step, req *kmsg.OffsetCommitRequest, partitions []metadata.TopicIDPartition) error {
	tasks := make([]assignment.Task, len(partitions))
	for i, key := range partitions {
		tasks[i].Partition = -1 // No member has this task.
		if topic := s.Image.Topic(key.Topic); topic != nil && g.readers[topic.Name] != nil {
			tasks[i] = assignment.Task{Subtopology: g.readers[topic.Name][0], Partition: key.Partition}
		}
	}
	return g.checkCommitOf(req, tasks)
}

func (g *streamsGroup) subscribed(*Step) func(string) bool {
	return func(topic string) bool { return g.size() > 0 && g.readers[topic] != nil }
}

// checkTopology checks the topology of a joining member against the group's. A member with an older
// topology epoch may join with another one. It is given the group's tasks all the same, so it must be
// allowed to describe the group's topics, and not only those that it has named.
func (g *streamsGroup) checkTopology(s *Step, client Client, req *StreamsHeartbeat) error {
	switch {
	case req.topologyHash == g.topologyHash:
		return nil
	case req.Topology.Epoch >= g.topology.Epoch:
		return invalidRequest("the member's topology differs from the group's, and a Streams group cannot change its topology")
	}
	caller := newCaller(client.Principal, client.Host, client.Groups)
	for _, name := range g.topicNames {
		if !s.Authorizer.Allows(s.Image, caller, kmsg.ACLOperationDescribe, auth.Topic(name)) {
			return kafkaerr.New(kerr.TopicAuthorizationFailed, "the group's topology is newer than the member's, and has a topic that the member may not describe")
		}
	}
	return nil
}
