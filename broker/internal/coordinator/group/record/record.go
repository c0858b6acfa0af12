// Package record encodes and decodes the records of __consumer_offsets, in the formats of Kafka 4, so
// that Kafka's tools can read them.
//
// A [Record] is a [Key] and a [Value]. The key's [Kind] decides the type of the value. A classic
// group is stored as one record. A consumer, share or Streams group has two records of its own and three
// for each member, which its [Schema] lists. Each committed offset is one record, and so is the state of
// each share partition.
package record

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Kind is the number that a record's key starts with.
type Kind int16

// The kinds of record, with Kafka's numbers. The comments give the type or the Format of each one's value.
const (
	KindOffsetCommit  Kind = 1 // Offset
	KindGroupMetadata Kind = 2 // *kmsg.GroupMetadataValue

	KindConsumerGroupMetadata    Kind = 3 // Consumer.Group
	KindMemberMetadata           Kind = 5 // Consumer.Member
	KindTargetAssignmentMetadata Kind = 6 // Consumer.TargetEpoch
	KindTargetAssignmentMember   Kind = 7 // Consumer.Target
	KindCurrentAssignment        Kind = 8 // Consumer.Current

	KindShareMemberMetadata           Kind = 10 // Share.Member
	KindShareGroupMetadata            Kind = 11 // Share.Group
	KindShareTargetAssignmentMetadata Kind = 12 // Share.TargetEpoch
	KindShareTargetAssignmentMember   Kind = 13 // Share.Target
	KindShareCurrentAssignment        Kind = 14 // Share.Current

	KindStreamsGroupMetadata            Kind = 17 // Streams.Group
	KindStreamsMemberMetadata           Kind = 19 // Streams.Member
	KindStreamsTargetAssignmentMetadata Kind = 20 // Streams.TargetEpoch
	KindStreamsTargetAssignmentMember   Kind = 21 // Streams.Target
	KindStreamsCurrentAssignment        Kind = 22 // Streams.Current
	KindStreamsTopology                 Kind = 23 // StreamsTopology
)

// PerPartition reports whether records of the kind are about one partition. Such records do not depend on
// each other, and the group's members do not depend on them.
func (k Kind) PerPartition() bool { return k == KindOffsetCommit || k == KindShareState }

// GroupMetadataVersion is the version in which a classic group's value is written.
const GroupMetadataVersion = 3

// Key identifies what a record is about. Compaction keeps the last record of each key.
type Key struct {
	Kind  Kind
	Group string
	// Name is the topic for an offset, the topic's ID for a share partition, the member ID for a record
	// about one member, and otherwise empty.
	Name      string
	Partition int32
}

// Value is the value of a record. AppendTo encodes it, starting with its version.
type Value interface{ AppendTo(dst []byte) []byte }

// Record sets a key or, if Value is nil, deletes it.
type Record struct {
	Key
	Value Value
}

// Encode returns the record's key and value as they are stored in the log.
func (r Record) Encode() (key, value []byte) {
	key = kbin.AppendString(kbin.AppendInt16(nil, int16(r.Kind)), r.Group)
	if formats[r.Kind].named {
		key = kbin.AppendString(key, r.Name)
	}
	if r.Kind.PerPartition() {
		key = kbin.AppendInt32(key, r.Partition)
	}
	if r.Value != nil {
		value = r.Value.AppendTo(nil)
	}
	return key, value
}

// formats says for each kind whether its key has a Name, and gives the version and the decoder of its
// value. As in Kafka, unknown tagged fields are skipped, so a field that readers must understand needs a
// new version.
var formats = map[Kind]struct {
	named   bool
	version int16
	decode  func([]byte) (Value, error)
}{
	KindOffsetCommit:  {named: true, version: offsetVersion, decode: decodeOffset},
	KindGroupMetadata: {version: GroupMetadataVersion, decode: decodeGroupMetadata},

	KindConsumerGroupMetadata:    {decode: Consumer.Group.decode},
	KindTargetAssignmentMetadata: {decode: Consumer.TargetEpoch.decode},
	KindMemberMetadata:           {named: true, decode: Consumer.Member.decode},
	KindTargetAssignmentMember:   {named: true, decode: Consumer.Target.decode},
	KindCurrentAssignment:        {named: true, decode: Consumer.Current.decode},

	KindShareGroupMetadata:            {decode: Share.Group.decode},
	KindShareTargetAssignmentMetadata: {decode: Share.TargetEpoch.decode},
	KindShareMemberMetadata:           {named: true, decode: Share.Member.decode},
	KindShareTargetAssignmentMember:   {named: true, decode: Share.Target.decode},
	KindShareCurrentAssignment:        {named: true, decode: Share.Current.decode},
	KindShareState:                    {named: true, decode: flexible(readShareState)},

	KindStreamsGroupMetadata:            {decode: Streams.Group.decode},
	KindStreamsTargetAssignmentMetadata: {decode: Streams.TargetEpoch.decode},
	KindStreamsMemberMetadata:           {named: true, decode: Streams.Member.decode},
	KindStreamsTargetAssignmentMember:   {named: true, decode: Streams.Target.decode},
	KindStreamsCurrentAssignment:        {named: true, decode: Streams.Current.decode},
	KindStreamsTopology:                 {decode: StreamsTopology.decode},
}

// Decode reads a record. The result shares no memory with key and value.
func Decode(key, value []byte) (Record, error) {
	in := kbin.Reader{Src: key}
	r := Record{Key: Key{Kind: Kind(in.Int16()), Group: in.String()}}
	if formats[r.Kind].named {
		r.Name = in.String()
	}
	if r.Kind.PerPartition() {
		r.Partition = in.Int32()
	}
	if err := in.Complete(); err != nil {
		return r, fmt.Errorf("malformed key: %w", err)
	}
	format, known := formats[r.Kind]
	if !known {
		return r, fmt.Errorf("record type %d is unknown to this release", r.Kind)
	}
	if value == nil {
		return r, nil
	}
	head := kbin.Reader{Src: value}
	if version := head.Int16(); head.Ok() && version != format.version {
		return r, fmt.Errorf("version %d of record type %d is unknown to this release", version, r.Kind)
	}
	var err error
	if r.Value, err = format.decode(value); err != nil {
		return r, fmt.Errorf("malformed value of record type %d: %w", r.Kind, err)
	}
	return r, nil
}

func decodeGroupMetadata(data []byte) (Value, error) {
	var group kmsg.GroupMetadataValue
	return &group, group.ReadFrom(bytes.Clone(data))
}
