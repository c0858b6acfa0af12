// Package stream is the wire format between a follower and a leader on the cluster port. It plays the
// part of Kafka's replica Fetch. Messages are fixed-width and big-endian, because one crosses the
// wire for every round of acknowledgements.
//
// The follower sends a Hello, and then fetches, one at a time. A fetch is a count and that many
// FetchPartitions. A response is a count and that many PartitionResponses, each followed by its
// payload. The follower may send Interrupt at any time.
//
// With V2, a fetch ends with a second count and that many Acknowledgements. Between fetches, the
// follower may send Acknowledge, a count and that many Acknowledgements, which get no response. The follower
// sends one fetch after each response, but a distant leader may send further responses before that arrives.
package stream

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/metadata"
)

// Sizes on the wire.
const (
	CountSize             = 4
	HelloSize             = 32
	AcknowledgementSize   = 32
	PartitionResponseSize = 73
)

// These are sent in place of a fetch's count.
const (
	// Interrupt asks for the response to the outstanding fetch now, even an empty one.
	Interrupt = -1
	// Acknowledge announces Acknowledgements, and leaves the outstanding fetch as it is.
	Acknowledge = -2
)

// Hello is the follower's first message, which opens a fetch session.
type Hello struct {
	Follower metadata.ISRMember
	// FetcherIndex tells a follower's concurrent connections apart. Among connections with the same
	// index, the one with the higher broker epoch, and then the higher Serial, replaces the other.
	FetcherIndex int32
	Serial       int64
	// A response exceeds these limits only if a partition's first batch is larger.
	PartitionMaxBytes, ResponseMaxBytes int32
}

// Append encodes h.
func (h Hello) Append(b []byte) []byte {
	b = kbin.AppendInt32(b, h.Follower.Broker)
	b = kbin.AppendInt64(b, h.Follower.BrokerEpoch)
	b = kbin.AppendInt32(b, h.FetcherIndex)
	b = kbin.AppendInt64(b, h.Serial)
	b = kbin.AppendInt32(b, h.PartitionMaxBytes)
	return kbin.AppendInt32(b, h.ResponseMaxBytes)
}

// ReadHello decodes HelloSize bytes.
func ReadHello(b []byte) Hello {
	r := kbin.Reader{Src: b}
	return Hello{
		Follower:     metadata.ISRMember{Broker: r.Int32(), BrokerEpoch: r.Int64()},
		FetcherIndex: r.Int32(), Serial: r.Int64(), PartitionMaxBytes: r.Int32(), ResponseMaxBytes: r.Int32(),
	}
}

// Flags qualify a FetchPartition.
type Flags uint8

const (
	// Forget removes the partition from the session.
	Forget Flags = 1
	// EpochRecorded means that the follower's epoch history has the start of LeaderEpoch. Only then
	// does DurableOffset acknowledge anything, because an election among crashed replicas compares
	// their histories.
	EpochRecorded Flags = 2
	// BadChecksum means that the batches last sent from FetchOffset failed their checksum, so the
	// leader should check its own copy.
	BadChecksum Flags = 4
	// NeedsRepair means that the follower cannot use its log from FetchOffset on. It will drop that
	// part once the leader has answered Verified.
	NeedsRepair Flags = 8
	// Continues means that the follower has appended all of the last response for the partition, so that the
	// responses which are still on their way will fit too. V1 does not have it.
	Continues Flags = 16
	// HasReaders means that consumers read from the follower, so that it needs each new high watermark at once.
	// It is sent from version.LevelFollowerFetch on.
	HasReaders Flags = 32

	// KnownFlags are all that a leader accepts.
	KnownFlags = Forget | EpochRecorded | BadChecksum | NeedsRepair | Continues | HasReaders
)

// FetchPartition says where a follower's log of one partition stands. It stays in force until the
// leader answers it, or the follower sends another. A leader whose epoch is not LeaderEpoch gives no
// error: it keeps the request, and looks at it again when the partition's metadata changes.
type FetchPartition struct {
	Key                         metadata.TopicIDPartition
	LeaderEpoch                 int32
	Flags                       Flags
	LogStartOffset, FetchOffset int64
	// LastFetchedEpoch is the leader epoch of the follower's last batch, or -1.
	LastFetchedEpoch int32
	// CleanedOffset is the highest offset at which the follower knows that compaction has removed a
	// tombstone or a transaction marker, or -1.
	CleanedOffset int64
	// DurableOffset is how much of the log the follower acknowledges: what it has flushed, or all of it
	// if it need not flush. It is NoOffset until the start of LeaderEpoch is as durable as that. V1
	// does not send it, and reads it as FetchOffset.
	DurableOffset int64
}

// Append encodes p.
func (p *FetchPartition) Append(b []byte, v Version) []byte {
	b = append(appendHead(b, p.Key, p.LeaderEpoch), uint8(p.Flags))
	b = kbin.AppendInt64(b, p.LogStartOffset)
	b = kbin.AppendInt64(b, p.FetchOffset)
	b = kbin.AppendInt32(b, p.LastFetchedEpoch)
	if b = kbin.AppendInt64(b, p.CleanedOffset); v == V1 {
		return b
	}
	return kbin.AppendInt64(b, p.DurableOffset)
}

// ReadFetchPartition decodes v.FetchPartitionSize bytes.
func ReadFetchPartition(b []byte, v Version) FetchPartition {
	r := kbin.Reader{Src: b}
	p := FetchPartition{
		Key: readKey(&r), LeaderEpoch: r.Int32(), Flags: Flags(r.Int8()),
		LogStartOffset: r.Int64(), FetchOffset: r.Int64(), LastFetchedEpoch: r.Int32(), CleanedOffset: r.Int64(),
	}
	if p.DurableOffset = p.FetchOffset; v != V1 {
		p.DurableOffset = r.Int64()
	}
	return p
}

// Kind says what a PartitionResponse asks of the follower.
type Kind uint8

const (
	// Records has the follower append the batches in the payload, of which there may be none. With V2, it
	// does so only if its log ends at EndOffset.
	Records Kind = 0
	// Diverged has the follower truncate its log: in the leader's, DivergingEpoch ends at EndOffset.
	Diverged Kind = 1
	// Reset has the follower drop its log and start again at LogStartOffset. The payload is a snapshot
	// of the producer state below that offset.
	Reset Kind = 2
	// Verified answers NeedsRepair: the leader's log has passed its checksums from EndOffset on.
	Verified Kind = 3
	// Piece has the follower keep the payload, which the partition's next response continues. The
	// last piece has the kind Records. Both sides drop the pieces when a fetch names the partition.
	Piece Kind = 4

	// mustFlushBit carries PartitionResponse.MustFlush in the byte of the kind.
	mustFlushBit = 0x80
)

// PartitionResponse answers a FetchPartition. Its offsets are those of the leader's log, and
// EpochStartOffset is where LeaderEpoch begins in it.
type PartitionResponse struct {
	Key                             metadata.TopicIDPartition
	LeaderEpoch                     int32
	Kind                            Kind
	HighWatermark, LogStartOffset   int64
	EpochStartOffset, CleanedOffset int64
	DivergingEpoch                  int32
	EndOffset                       int64
	PayloadSize                     int32
	// MustFlush means that the leader has flush.messages=1. The follower then flushes before it
	// acknowledges, even if its own metadata does not say so yet.
	MustFlush bool
}

// Append encodes p, without its payload.
func (p *PartitionResponse) Append(b []byte) []byte {
	kind := uint8(p.Kind)
	if p.MustFlush {
		kind |= mustFlushBit
	}
	b = append(appendHead(b, p.Key, p.LeaderEpoch), kind)
	for _, offset := range [...]int64{p.HighWatermark, p.LogStartOffset, p.EpochStartOffset, p.CleanedOffset} {
		b = kbin.AppendInt64(b, offset)
	}
	b = kbin.AppendInt32(b, p.DivergingEpoch)
	b = kbin.AppendInt64(b, p.EndOffset)
	return kbin.AppendInt32(b, p.PayloadSize)
}

// ReadPartitionResponse decodes PartitionResponseSize bytes.
func ReadPartitionResponse(b []byte) PartitionResponse {
	r := kbin.Reader{Src: b}
	p := PartitionResponse{
		Key: readKey(&r), LeaderEpoch: r.Int32(), Kind: Kind(r.Int8()),
		HighWatermark: r.Int64(), LogStartOffset: r.Int64(), EpochStartOffset: r.Int64(), CleanedOffset: r.Int64(),
		DivergingEpoch: r.Int32(), EndOffset: r.Int64(), PayloadSize: r.Int32(),
	}
	p.Kind, p.MustFlush = p.Kind&^mustFlushBit, p.Kind&mustFlushBit != 0
	return p
}

func appendHead(b []byte, key metadata.TopicIDPartition, leaderEpoch int32) []byte {
	b = kbin.AppendUuid(b, key.Topic)
	b = kbin.AppendInt32(b, key.Partition)
	return kbin.AppendInt32(b, leaderEpoch)
}

func readKey(r *kbin.Reader) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: r.Uuid(), Partition: r.Int32()}
}
