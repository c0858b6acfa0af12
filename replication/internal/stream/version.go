package stream

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/metadata"
)

// Version is the format of one connection. It is not sent: each has its own stream name on the
// cluster port.
type Version uint8

const (
	// V1 has one offset for each partition. A fetch acknowledges all that is below its fetch offset,
	// so a follower that must flush leaves the partition out of its fetches until it has.
	V1 Version = 1
	// V2 adds FetchPartition.DurableOffset, Acknowledgements, PartitionResponse.MustFlush and the
	// kind Piece.
	V2 Version = 2
)

// FetchPartitionSize is the size of a FetchPartition on the wire.
func (v Version) FetchPartitionSize() int {
	if v == V1 {
		return 53
	}
	return 61
}

// NoOffset is the durable offset of a follower whose log does not count at all.
const NoOffset = -1

// Acknowledgement raises the DurableOffset of the partition's last FetchPartition. It counts only up
// to that one's FetchOffset, since the leader has not compared the logs any further.
type Acknowledgement struct {
	Key           metadata.TopicIDPartition
	LeaderEpoch   int32
	DurableOffset int64
}

// Append encodes a.
func (a Acknowledgement) Append(b []byte) []byte {
	return kbin.AppendInt64(appendHead(b, a.Key, a.LeaderEpoch), a.DurableOffset)
}

// ReadAcknowledgement decodes AcknowledgementSize bytes.
func ReadAcknowledgement(b []byte) Acknowledgement {
	r := kbin.Reader{Src: b}
	return Acknowledgement{Key: readKey(&r), LeaderEpoch: r.Int32(), DurableOffset: r.Int64()}
}
