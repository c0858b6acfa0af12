package record

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

const offsetVersion = 4

// expiryTag is the tag of a field that Kafka does not have, and that its tools skip. Kafka stores an
// expiry time only in version 1 of the value, which has no topic ID.
const expiryTag = privateTag

// mirroredTag is the tag of another such field, which is empty. It is written from version.LevelLinks on.
const mirroredTag = privateTag + 1

// Offset is a committed offset. Times are in Unix milliseconds.
type Offset struct {
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	Topic       metadata.TopicID
	CommittedAt int64
	// ExpiresAt is 0 unless the client chose its own retention.
	ExpiresAt int64
	// Mirrored means that a link has copied the offset from its source.
	Mirrored bool
}

// AppendTo implements Value.
func (o Offset) AppendTo(dst []byte) []byte {
	value := kmsg.OffsetCommitValue{
		Version:         offsetVersion,
		Offset:          o.Offset,
		LeaderEpoch:     o.LeaderEpoch,
		Metadata:        o.Metadata,
		CommitTimestamp: o.CommittedAt,
		TopicID:         o.Topic,
	}
	if o.ExpiresAt != 0 {
		value.UnknownTags.Set(expiryTag, kbin.AppendInt64(nil, o.ExpiresAt))
	}
	if o.Mirrored {
		value.UnknownTags.Set(mirroredTag, []byte{})
	}
	return value.AppendTo(dst)
}

func decodeOffset(data []byte) (Value, error) {
	var value kmsg.OffsetCommitValue
	if err := value.ReadFrom(data); err != nil {
		return nil, err
	}
	offset := Offset{
		Offset:      value.Offset,
		LeaderEpoch: value.LeaderEpoch,
		Metadata:    value.Metadata,
		Topic:       value.TopicID,
		CommittedAt: value.CommitTimestamp,
	}
	value.UnknownTags.Each(func(tag uint32, field []byte) {
		switch tag {
		case expiryTag:
			offset.ExpiresAt = (&kbin.Reader{Src: field}).Int64()
		case mirroredTag:
			offset.Mirrored = true
		}
	})
	return offset, nil
}
