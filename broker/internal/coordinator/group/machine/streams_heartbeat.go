package machine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
)

// creationPause is how long a group waits before it tries again to create its internal topics.
const creationPause = 10 * time.Second

// StreamsResult is the result of a StreamsGroupHeartbeat request.
type StreamsResult struct {
	Response *kmsg.StreamsGroupHeartbeatResponse
	// MissingTopics has the internal topics that must now be created for the group. It must not be modified.
	MissingTopics []kmsg.TopicInfo
}

// StreamsGroupHeartbeat handles the one request with which a thread of a Streams application joins, stays
// in the group, follows its tasks and leaves.
func (s *Step) StreamsGroupHeartbeat(client Client, req *StreamsHeartbeat) (StreamsResult, error) {
	if err := s.checkLevel("Streams groups", version.LevelStreamsGroups); err != nil {
		return StreamsResult{}, err
	}
	if req.MemberEpoch == epochJoin {
		return s.joinStreamsGroup(client, req)
	}
	g, err := findAs[*streamsGroup](s, req.Group)
	if err != nil {
		return StreamsResult{}, err
	}
	m, err := g.validateMember(req.MemberID, orEmpty(req.InstanceID))
	if err != nil {
		return StreamsResult{}, err
	}
	if req.MemberEpoch < 0 {
		g.noteShutdownRequest(s, req)
		g.leave(s, m, req.MemberEpoch)
		resp := NewStreamsResponse()
		resp.MemberID, resp.MemberEpoch = m.id, req.MemberEpoch
		return StreamsResult{Response: resp}, nil
	}
	details := req.applyTo(m.Member, client)
	if err := cmp.Or(g.checkReport(m, req.report), g.checkTasks(s, m, req.report.owned), g.checkRoom(s, m, details, req)); err != nil {
		return StreamsResult{}, err
	}
	return g.reconcileAndRespond(s, g.upsertMember(s, m, m.id, details), req), nil
}

// StreamsTopicsRefused notes that a group's missing topics could not be created. For creationPause its
// heartbeats then report the failure, and return no MissingTopics.
func (s *Step) StreamsTopicsRefused(id, failure string) error {
	g, err := findAs[*streamsGroup](s, id)
	if err != nil {
		return err
	}
	g.refresh(s.Inputs)
	g.creationFailure, g.createAfter = failure, s.Now.Add(creationPause)
	return nil
}

// NewStreamsResponse returns a response with no fields set. Clients expect a list of statuses in each.
func NewStreamsResponse() *kmsg.StreamsGroupHeartbeatResponse {
	resp := kmsg.NewPtrStreamsGroupHeartbeatResponse()
	resp.Status = []topology.Status{}
	return resp
}

// joinStreamsGroup handles a heartbeat with epoch 0. It creates the group, or converts a classic group
// without members, which keeps its offsets. A rejected member does neither.
func (s *Step) joinStreamsGroup(client Client, req *StreamsHeartbeat) (StreamsResult, error) {
	g, err := findAs[*streamsGroup](s, req.Group)
	isNew := s.group == nil || s.group.empty() && s.group.isClassic()
	if isNew {
		g, err = newStreamsGroup(record.StreamsTopology.Copy(*req.Topology)), s.checkGroupLimit(req.Group)
	}
	if err != nil {
		return StreamsResult{}, err
	}
	details := req.applyTo(record.Member{TopologyEpoch: req.Topology.Epoch}, client)
	m, err := g.findReplaced(req.MemberID, details.InstanceID)
	if err := cmp.Or(g.checkTopology(s, client, req), err, g.checkRoom(s, m, details, req)); err != nil {
		return StreamsResult{}, err
	}
	if isNew {
		s.create(req.Group).protocol = g
		s.deleteMemberRecords()
		clear(s.group.pendingMembers)
		store(s, record.StreamsTopology, "", g.topology)
		g.initialize(s)
	}
	g.endShutdownRequest(s)
	switch {
	case g.size() == 0:
		// Other members get time to join, because a task that moves must load its state again.
		g.assignAfter = s.Now.Add(s.settings().Streams.InitialRebalanceDelay)
	case m != nil && m.ProcessID != details.ProcessID:
		// The member's tasks may be on its new process already, so it must wait for them like any other.
		g.storeCurrent(s, m, record.CurrentTasks{})
	}
	return g.reconcileAndRespond(s, g.upsertMember(s, m, req.MemberID, details), req), nil
}

// checkTasks rejects a member that owns a task which the topology does not have, unless the member was
// given it while the topics had more partitions.
func (g *streamsGroup) checkTasks(s *Step, m *member, owned assignment.Tasks) error {
	if g.refresh(s.Inputs); g.configured.Problem != nil {
		return nil
	}
	for _, task := range owned {
		i, known := g.subtopologies[task.Subtopology]
		exists := known && task.Partition >= 0 && task.Partition < g.configured.Subtopologies[i].Tasks
		if _, given := m.tasks.current.AssignmentEpochs[task]; !exists && !given {
			return kafkaerr.New(kerr.InvalidRequest, "the topology has no task %d in subtopology %q", task.Partition, task.Subtopology)
		}
	}
	return nil
}

// checkRoom rejects a member that is too large, or that the group has no room for. replaced is the member
// whose place it takes, or nil.
func (g *streamsGroup) checkRoom(s *Step, replaced *member, details record.Member, req *StreamsHeartbeat) error {
	offsets := g.reportedOffsets + len(req.TaskOffsets) + len(req.TaskEndOffsets)
	if replaced != nil && req.TaskOffsets != nil {
		offsets -= len(replaced.taskOffsets)
	}
	if replaced != nil && req.TaskEndOffsets != nil {
		offsets -= len(replaced.taskEndOffsets)
	}
	if offsets > maxTaskOffsets {
		return kafkaerr.New(kerr.GroupMaxSizeReached, "the members would report %d task offsets, and the group's limit is %d", offsets, maxTaskOffsets)
	}
	size := memberSize(req.MemberID, details)
	return cmp.Or(checkMemberSize(size), g.checkCapacity(replaced, size, s.config.MaxStreamsMembers))
}

// keepOffsets replaces a list of a member's task offsets with those that it has reported for the
// topology's subtopologies. They only guide the assignor, so they are not stored.
func (g *streamsGroup) keepOffsets(kept *[]kmsg.TaskOffset, reported []kmsg.TaskOffset) {
	if reported == nil {
		return
	}
	var known []kmsg.TaskOffset
	for _, offset := range reported {
		if i, ok := g.subtopologies[offset.SubtopologyID]; ok {
			known = append(known, kmsg.TaskOffset{SubtopologyID: g.topology.Subtopologies[i].SubtopologyID, Partition: offset.Partition, Offset: offset.Offset})
		}
	}
	g.reportedOffsets += len(known) - len(*kept)
	*kept = known
}

// noteShutdownRequest stores the first request to stop the whole application.
func (g *streamsGroup) noteShutdownRequest(s *Step, req *StreamsHeartbeat) {
	if req.ShutdownApplication && g.epoch.ShutdownBy == "" {
		g.epoch.ShutdownBy = req.MemberID
		store(s, g.schema.Group, "", g.epoch)
	}
}

// endShutdownRequest lets the application start again once every member has stopped. Static members stay
// in the group when they do.
func (g *streamsGroup) endShutdownRequest(s *Step) {
	if g.epoch.ShutdownBy != "" && !g.anyMember(func(m *member) bool { return !m.leftTemporarily() }) {
		g.epoch.ShutdownBy = ""
		store(s, g.schema.Group, "", g.epoch)
	}
}

// reconcileAndRespond reconciles a member and builds its response, which has the tasks and the endpoints
// only if the member may not know them.
func (g *streamsGroup) reconcileAndRespond(s *Step, m *member, req *StreamsHeartbeat) StreamsResult {
	g.keepOffsets(&m.taskOffsets, req.TaskOffsets)
	g.keepOffsets(&m.taskEndOffsets, req.TaskEndOffsets)
	g.noteShutdownRequest(s, req)
	sendTasks := g.advance(s, m, req.report)
	settings, assigned := s.settings().Streams, m.tasks.current.Assigned
	resp := &kmsg.StreamsGroupHeartbeatResponse{
		MemberID:                 m.id,
		MemberEpoch:              m.tasks.current.Epoch,
		HeartbeatIntervalMillis:  g.heartbeatIntervalMillis(s),
		TaskOffsetIntervalMillis: int32(settings.TaskOffsetInterval.Milliseconds()),
		AcceptableRecoveryLag:    settings.AcceptableRecoveryLag,
		Status:                   g.statuses(s, m, req.Version),
		EndpointInformationEpoch: g.endpoints.update(g.configured.Inputs),
	}
	// After an error, a client reports its tasks again. They show whether it has missed an assignment.
	if sendTasks || req.report.known && !slices.Equal(req.report.owned, assigned) {
		tasks := describeTasks(assigned)
		resp.ActiveTasks, resp.StandbyTasks, resp.WarmupTasks = tasks.ActiveTasks, tasks.StandbyTasks, tasks.WarmupTasks
	}
	if req.EndpointInformationEpoch != resp.EndpointInformationEpoch {
		resp.PartitionsByUserEndpoint = g.endpoints.list()
	}
	if s.Now.Before(g.createAfter) {
		return StreamsResult{Response: resp}
	}
	return StreamsResult{Response: resp, MissingTopics: g.configured.Missing}
}

// statuses lists what is unusual about a member or its group.
func (g *streamsGroup) statuses(s *Step, m *member, version int16) []topology.Status {
	all := []topology.Status{}
	if m.TopologyEpoch < g.topology.Epoch {
		all = append(all, topology.NewStatus(topology.StaleTopology, "the member has topology epoch %d, and the group %d", m.TopologyEpoch, g.topology.Epoch))
	}
	if g.targetEpoch != g.epoch.Epoch {
		all = append(all, topology.NewStatus(topology.AssignmentDelayed,
			"the group waits for streams.initial.rebalance.delay.ms or streams.assignment.interval.ms before it assigns tasks"))
	}
	if g.configured.Problem != nil {
		problem := *g.configured.Problem
		if problem.StatusCode == topology.MissingInternalTopics && s.Now.Before(g.createAfter) {
			problem.StatusDetail += g.creationFailure
		}
		all = append(all, problem)
	}
	if g.epoch.ShutdownBy != "" {
		all = append(all, topology.NewStatus(topology.ShutdownApplication, "member %s has asked the whole application to shut down", g.epoch.ShutdownBy))
	}
	missing := slices.DeleteFunc(slices.Clone(s.settings().Streams.RackAwareTags), func(key string) bool {
		_, found := m.clientTag(key)
		return found
	})
	if len(missing) > 0 && version >= 1 { // Older clients fail on this code.
		all = append(all, topology.NewStatus(topology.MissingClientTags,
			"the member lacks client tags that streams.rack.aware.assignment.tags names: %s", strings.Join(missing, ", ")))
	}
	return all
}
