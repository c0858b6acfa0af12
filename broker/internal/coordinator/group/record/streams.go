package record

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
)

// CurrentTasks is the current assignment of a member of a Streams group.
type CurrentTasks = CurrentAssignment[assignment.Task]

// Streams has the records of a Streams group (KIP-1071), apart from its [StreamsTopology].
var Streams = &Schema[assignment.Task]{
	Group:       &Format[GroupEpoch]{KindStreamsGroupMetadata, appendStreamsGroup, readStreamsGroup},
	TargetEpoch: targetEpochFormat(KindStreamsTargetAssignmentMetadata),
	Member:      &Format[Member]{KindStreamsMemberMetadata, appendStreamsMember, readStreamsMember},
	Target:      &Format[assignment.Tasks]{KindStreamsTargetAssignmentMember, appendTargetTasks, readTargetTasks},
	Current:     &Format[CurrentTasks]{KindStreamsCurrentAssignment, appendStreamsCurrent, readStreamsCurrent},
}

func appendStreamsGroup(dst []byte, e GroupEpoch) []byte {
	dst = kbin.AppendInt64(kbin.AppendInt32(dst, e.Epoch), e.Hash)
	return appendTagAndPrivate(dst, kbin.AppendInt32(nil, e.ValidatedTopologyEpoch), e.ShutdownBy)
}

func readStreamsGroup(in *kbin.Reader) GroupEpoch {
	e := GroupEpoch{Epoch: in.Int32(), Hash: in.Int64(), ValidatedTopologyEpoch: -1}
	e.ShutdownBy = readTagAndPrivate(in, func(field *kbin.Reader) { e.ValidatedTopologyEpoch = field.Int32() })
	return e
}

// The first byte of a nullable structure says whether the rest follows.
const structAbsent, structPresent = -1, 1

func appendStreamsMember(dst []byte, m Member) []byte {
	dst = appendIdentity(dst, m)
	dst = kbin.AppendInt32(dst, int32(m.RebalanceTimeout.Milliseconds()))
	dst = appendString(kbin.AppendInt32(dst, m.TopologyEpoch), m.ProcessID)
	if m.Endpoint == (Endpoint{}) {
		dst = kbin.AppendInt8(dst, structAbsent)
	} else {
		dst = appendString(kbin.AppendInt8(dst, structPresent), m.Endpoint.Host)
		dst = appendNoTags(kbin.AppendUint16(dst, m.Endpoint.Port))
	}
	return appendNoTags(appendArray(dst, m.ClientTags, func(dst []byte, tag ClientTag) []byte { return appendPair(dst, tag.Key, tag.Value) }))
}

func readStreamsMember(in *kbin.Reader) Member {
	m := readIdentity(in)
	m.RebalanceTimeout = time.Duration(in.Int32()) * time.Millisecond
	m.TopologyEpoch, m.ProcessID = in.Int32(), in.CompactString()
	if in.Int8() == structPresent {
		m.Endpoint = skipTags(in, Endpoint{Host: in.CompactString(), Port: in.Uint16()})
	}
	m.ClientTags = readArray(in, func(in *kbin.Reader) ClientTag {
		return skipTags(in, ClientTag{Key: in.CompactString(), Value: in.CompactString()})
	})
	return skipTags(in, m)
}

func appendPair(dst []byte, key, value string) []byte {
	return appendNoTags(appendString(appendString(dst, key), value))
}

func appendTargetTasks(dst []byte, target assignment.Tasks) []byte {
	return appendNoTags(appendTasks(dst, target, nil))
}

func readTargetTasks(in *kbin.Reader) assignment.Tasks { return skipTags(in, readTasks(in, nil)) }

// streamsStateBase is the number that Kafka stores for a Streams member that is Stable. The other states
// follow it in the same order as in a consumer group.
const streamsStateBase = 1

func appendStreamsCurrent(dst []byte, c CurrentTasks) []byte {
	c.State += streamsStateBase
	dst = appendTasks(appendEpochs(dst, c), c.Assigned, c.AssignmentEpochs)
	return appendNoTags(appendTasks(dst, c.PendingRevocation, c.AssignmentEpochs))
}

func readStreamsCurrent(in *kbin.Reader) CurrentTasks {
	c := readEpochs[assignment.Task](in)
	c.State -= streamsStateBase
	c.Assigned = readTasks(in, c.AssignmentEpochs)
	c.PendingRevocation = readTasks(in, c.AssignmentEpochs)
	return skipTags(in, c)
}

// storedRoles gives the role of each of the three lists in which tasks are stored. The third is for
// warm-up tasks, which no assignor makes. They are standbys that are meant to become active.
var storedRoles = [...]assignment.Role{assignment.Active, assignment.Standby, assignment.Standby}

// appendTasks encodes a set by role and subtopology, with the tasks' assignment epochs unless since is
// nil.
func appendTasks(dst []byte, set assignment.Tasks, since map[assignment.Task]int32) []byte {
	for _, role := range storedRoles[:2] {
		var list []byte
		count := 0
		for subtopology, indexes := range assignment.BySubtopology(set, role) {
			count++
			list = appendArray(appendString(list, subtopology), indexes, kbin.AppendInt32)
			list = appendAssignmentEpochs(list, assignment.AppendTasks(nil, role, subtopology, indexes), since)
		}
		dst = append(kbin.AppendCompactArrayLen(dst, count), list...)
	}
	return kbin.AppendCompactArrayLen(dst, 0)
}

// readTasks decodes a set. Unless since is nil, it stores the tasks' assignment epochs there.
func readTasks(in *kbin.Reader, since map[assignment.Task]int32) assignment.Tasks {
	var tasks []assignment.Task
	for _, role := range storedRoles {
		for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
			first := len(tasks)
			tasks = assignment.AppendTasks(tasks, role, in.CompactString(), readArray(in, (*kbin.Reader).Int32))
			readAssignmentEpochs(in, tasks[first:], since)
		}
	}
	return assignment.NewSet(tasks)
}
