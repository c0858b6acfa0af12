package record

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
)

// KindShareState is the kind of a ShareState, whose key has the topic's ID as its name. Kafka keeps
// such state in another topic, and its tools skip this kind.
const KindShareState Kind = 10_000

// ShareState is the durable state of one share partition.
type ShareState struct {
	// Epoch is the state epoch. Only the leader that was given it may write the state.
	Epoch int64
	// Sequence is the number of that leader's last write.
	Sequence int64
	// LeaderEpoch is the leader epoch in which Progress was reached, or -1 if an operator has set it.
	LeaderEpoch int32
	// TopicPartitions is the number of partitions that the topic had when the state was created.
	TopicPartitions int32
	Progress        inflight.Progress
}

// AppendTo implements Value. Each range is stored relative to the end of the one before.
func (s ShareState) AppendTo(dst []byte) []byte {
	dst = kbin.AppendInt64(kbin.AppendInt64(appendVersion(dst), s.Epoch), s.Sequence)
	dst = kbin.AppendInt32(kbin.AppendInt32(dst, s.LeaderEpoch), s.TopicPartitions)
	dst = kbin.AppendInt64(dst, s.Progress.Next)
	var end int64
	dst = appendArray(dst, s.Progress.Ranges, func(dst []byte, r inflight.Range) []byte {
		dst = kbin.AppendVarlong(kbin.AppendVarlong(dst, r.First-end), r.Last-r.First)
		end = r.Last
		return kbin.AppendInt16(kbin.AppendInt8(dst, int8(r.State)), r.Deliveries)
	})
	return appendNoTags(dst)
}

func readShareState(in *kbin.Reader) ShareState {
	s := ShareState{Epoch: in.Int64(), Sequence: in.Int64(), LeaderEpoch: in.Int32(), TopicPartitions: in.Int32()}
	s.Progress.Next = in.Int64()
	var end int64
	s.Progress.Ranges = readArray(in, func(in *kbin.Reader) inflight.Range {
		first := end + in.Varlong()
		end = first + in.Varlong()
		return inflight.Range{First: first, Last: end, State: inflight.State(in.Int8()), Deliveries: in.Int16()}
	})
	return skipTags(in, s)
}
