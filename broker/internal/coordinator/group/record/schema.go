package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
)

// Schema lists the records of a consumer, share or Streams group, which assigns units of type U. The
// three types store much the same things, each in kinds and encodings of its own.
type Schema[U assignment.Unit[U]] struct {
	// These have one record for the group. TargetEpoch is the group epoch for which the target assignment
	// was computed.
	Group       *Format[GroupEpoch]
	TargetEpoch *Format[int32]
	// These have one record for each member.
	Member  *Format[Member]
	Target  *Format[assignment.SetOf[U]]
	Current *Format[CurrentAssignment[U]]
}

// GroupEpoch is a group's epoch, which is bumped whenever the assignor's input changes.
type GroupEpoch struct {
	Epoch int32
	// Hash covers the IDs and partition counts of the group's topics, and the settings that its
	// assignment depends on.
	Hash int64

	// These are for a Streams group. ValidatedTopologyEpoch is the topology's epoch if all its topics are
	// as they should be, and otherwise -1. ShutdownBy is the member that asked the application to stop.
	ValidatedTopologyEpoch int32
	ShutdownBy             string
}

// MemberState is how far a member is in its reconciliation. The numbers are those that Kafka stores for
// a consumer group.
type MemberState int8

const (
	// Stable means that the member has all of the target assignment of its epoch.
	Stable MemberState = 0
	// Unrevoked means that the member must revoke units, and keeps its epoch until it has.
	Unrevoked MemberState = 1
	// Unreleased means that the member waits for units that other members have not revoked yet.
	Unreleased MemberState = 2
)

// CurrentAssignment is a member's epoch and the units that it owns.
type CurrentAssignment[U assignment.Unit[U]] struct {
	Epoch, PreviousEpoch        int32
	State                       MemberState
	Assigned, PendingRevocation assignment.SetOf[U]
	// AssignmentEpochs has, for each unit of either set, the member epoch in which it was assigned. A
	// share group does not store it.
	AssignmentEpochs map[U]int32
}

// Format is a kind of record whose value holds a T, in the flexible encoding.
type Format[T any] struct {
	Kind Kind
	// write and read handle what follows the value's version.
	write func([]byte, T) []byte
	read  func(*kbin.Reader) T
}

// formatted is the Value of a Format.
type formatted[T any] struct {
	format  *Format[T]
	content T
}

// AppendTo implements Value.
func (v formatted[T]) AppendTo(dst []byte) []byte {
	return v.format.write(appendVersion(dst), v.content)
}

// Value returns the value that stores content.
func (f *Format[T]) Value(content T) Value { return formatted[T]{f, content} }

// Content returns what a value of this format stores, or the zero T for nil.
func (f *Format[T]) Content(value Value) T {
	stored, _ := value.(formatted[T])
	return stored.content
}

// Copy returns content as it would be read from the log, sharing no memory with it.
func (f *Format[T]) Copy(content T) T { return f.read(&kbin.Reader{Src: f.write(nil, content)}) }

func (f *Format[T]) decode(data []byte) (Value, error) {
	return flexible(func(in *kbin.Reader) Value { return f.Value(f.read(in)) })(data)
}

// targetEpochFormat returns the format of a target epoch, which all group types encode alike.
func targetEpochFormat(kind Kind) *Format[int32] {
	return &Format[int32]{
		Kind:  kind,
		write: func(dst []byte, epoch int32) []byte { return appendNoTags(kbin.AppendInt32(dst, epoch)) },
		read:  func(in *kbin.Reader) int32 { return skipTags(in, in.Int32()) },
	}
}

// appendEpochs encodes the fields with which every type's current assignment starts.
func appendEpochs[U assignment.Unit[U]](dst []byte, c CurrentAssignment[U]) []byte {
	return kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt32(dst, c.Epoch), c.PreviousEpoch), int8(c.State))
}

func readEpochs[U assignment.Unit[U]](in *kbin.Reader) CurrentAssignment[U] {
	return CurrentAssignment[U]{Epoch: in.Int32(), PreviousEpoch: in.Int32(), State: MemberState(in.Int8()), AssignmentEpochs: map[U]int32{}}
}

// appendAssignmentEpochs ends a list of units with a tagged field that has the epochs in which they were
// assigned, or with no tags if since is nil.
func appendAssignmentEpochs[U comparable](dst []byte, units []U, since map[U]int32) []byte {
	if since == nil {
		return appendNoTags(dst)
	}
	return appendTag(dst, appendArray(nil, units, func(dst []byte, unit U) []byte { return kbin.AppendInt32(dst, since[unit]) }))
}

// readAssignmentEpochs reads the tags that end a list of units. Unless since is nil, it stores the units'
// assignment epochs there.
func readAssignmentEpochs[U comparable](in *kbin.Reader, units []U, since map[U]int32) {
	readTags(in, func(field *kbin.Reader) {
		if epochs := readArray(field, (*kbin.Reader).Int32); since != nil && len(epochs) == len(units) {
			for i, epoch := range epochs {
				since[units[i]] = epoch
			}
		}
	})
}
