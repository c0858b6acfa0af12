package machine

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/topology"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

type streamsRequest = kmsg.StreamsGroupHeartbeatRequest

// StreamsHeartbeat is a StreamsGroupHeartbeat request that has been checked, with its lists sorted.
type StreamsHeartbeat struct {
	*streamsRequest
	report taskReport
	tags   []record.ClientTag
	// topologyHash is set if the member is joining.
	topologyHash [sha256.Size]byte
}

// NewStreamsHeartbeat does the work that depends on the request alone. It needs no Machine, so it can run
// outside the shard's lock.
func NewStreamsHeartbeat(req *streamsRequest) (*StreamsHeartbeat, error) {
	if err := cmp.Or(streamsSender(req).check(true), checkOwnedTasks(req), checkJoiningTopology(req)); err != nil {
		return nil, err
	}
	beat := &StreamsHeartbeat{streamsRequest: req, report: newTaskReport(req)}
	for _, tag := range req.ClientTags {
		beat.tags = append(beat.tags, record.ClientTag{Key: tag.Key, Value: tag.Value})
	}
	if err := checkMemberSize(memberSize(req.MemberID, record.Member{ClientTags: beat.tags})); err != nil {
		return nil, err
	}
	slices.SortStableFunc(beat.tags, func(a, b record.ClientTag) int { return cmp.Compare(a.Key, b.Key) })
	if req.Topology != nil {
		beat.topologyHash = hashTopology(*req.Topology)
	}
	return beat, nil
}

func streamsSender(req *streamsRequest) sender {
	return sender{req.Group, req.MemberID, req.InstanceID, req.RackID, req.MemberEpoch, req.RebalanceTimeoutMillis}
}

func checkOwnedTasks(req *streamsRequest) error {
	lists := slices.Concat(req.ActiveTasks, req.StandbyTasks, req.WarmupTasks)
	switch {
	case (req.ActiveTasks == nil) != (req.StandbyTasks == nil) || (req.ActiveTasks == nil) != (req.WarmupTasks == nil):
		return invalidRequest("a member must send all three lists of owned tasks, or none")
	case req.MemberEpoch == epochJoin && (req.ActiveTasks == nil || len(lists) > 0):
		return invalidRequest("a joining member must send empty lists of owned tasks")
	}
	count := 0
	for _, owned := range lists {
		if err := checkLength(kerr.InvalidRequest, "subtopology ID of an owned task", owned.SubtopologyID, topology.MaxIDBytes); err != nil {
			return err
		}
		count += len(owned.Partitions)
	}
	if count > maxOwnedTasks {
		return kafkaerr.New(kerr.InvalidRequest, "the member owns %d tasks, and the limit is %d", count, maxOwnedTasks)
	}
	return nil
}

func checkJoiningTopology(req *streamsRequest) error {
	if joining := req.MemberEpoch == epochJoin; joining != (req.Topology != nil) {
		return invalidRequest("a member must send its topology when it joins, and only then")
	} else if !joining {
		return nil
	}
	if size := len(encodeTopology(*req.Topology)); size > maxTopologyBytes {
		return kafkaerr.New(kerr.StreamsInvalidTopology, "the topology has %d bytes, and the limit is %d", size, maxTopologyBytes)
	}
	return topology.Check(*req.Topology)
}

func encodeTopology(t topology.Topology) []byte { return record.StreamsTopology.Value(t).AppendTo(nil) }

// hashTopology is the same for topologies that differ only in the order of their lists.
func hashTopology(t topology.Topology) [sha256.Size]byte {
	return sha256.Sum256(encodeTopology(topology.Sorted(t)))
}

// newTaskReport counts a warm-up task as a standby, which it is in all but its purpose.
func newTaskReport(req *streamsRequest) taskReport {
	var tasks []assignment.Task
	for _, owned := range req.ActiveTasks {
		tasks = assignment.AppendTasks(tasks, assignment.Active, owned.SubtopologyID, owned.Partitions)
	}
	for _, owned := range slices.Concat(req.StandbyTasks, req.WarmupTasks) {
		tasks = assignment.AppendTasks(tasks, assignment.Standby, owned.SubtopologyID, owned.Partitions)
	}
	return taskReport{epoch: req.MemberEpoch, owned: assignment.NewSet(tasks), known: req.ActiveTasks != nil}
}

// applyTo updates a member's details. A null field in the request means no change.
func (req *StreamsHeartbeat) applyTo(details record.Member, client Client) record.Member {
	details = streamsSender(req.streamsRequest).applyTo(details, client)
	details.ProcessID = cmp.Or(orEmpty(req.ProcessID), details.ProcessID)
	if req.UserEndpoint != nil {
		details.Endpoint = record.Endpoint{Host: req.UserEndpoint.Host, Port: req.UserEndpoint.Port}
	}
	if req.ClientTags != nil {
		details.ClientTags = req.tags
	}
	return details
}
