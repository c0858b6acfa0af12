// Package stream is the format of a replication connection. Its messages are fixed-width and
// big-endian, because one crosses the wire for every round of acknowledgements.
//
// The follower sends Hello, and then fetches, one at a time: a count and that many Positions.
// At any moment it may send the count Interrupt, which asks for the reply now. A reply is a
// count and that many Entries, each followed by its payload. There is no version: another
// format takes another stream name on the cluster port.
package stream

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/ikada-io/ikada/metadata"
)

// Sizes on the wire.
const (
	CountSize             = 4
	HelloSize             = 32
	FetchPartitionSize    = 53
	PartitionResponseSize = 73
)

// Interrupt stands in place of a fetch's count.
const Interrupt = -1

// Hello opens a session.
type Hello struct {
	Follower metadata.ISRMember
	// FetcherIndex tells apart one follower's concurrent connections. Within a lane, a higher broker
	// epoch or Serial supersedes.
	FetcherIndex int32
	Serial       int64
	// A reply exceeds these limits only by a first batch that is larger.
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

// Flags qualify a Position.
type Flags uint8

const (
	// Forget ends the session's interest in the partition.
	Forget Flags = 1
	// EpochRecorded says that the follower's history holds the start of LeaderEpoch. Only then
	// does End acknowledge anything, since elections among crashed replicas compare histories.
	EpochRecorded Flags = 2
	// BadChecksum says that the batches last sent from End failed their checksum.
	BadChecksum Flags = 4
	// NeedsRepair says that the follower would drop its log from End on, if the leader's is sound there.
	NeedsRepair Flags = 8

	// KnownFlags are all that a leader takes.
	KnownFlags = Forget | EpochRecorded | BadChecksum | NeedsRepair
)

// FetchPartition is where a follower's log stands. It holds until the leader sends an Entry for the
// partition, or the follower another Position. A leader that is not yet, or no longer, in
// LeaderEpoch keeps it and looks again when its metadata moves.
type FetchPartition struct {
	Key                         metadata.TopicIDPartition
	LeaderEpoch                 int32
	Flags                       Flags
	LogStartOffset, FetchOffset int64
	// LastFetchedEpoch is the epoch of the last batch, or -1.
	LastFetchedEpoch int32
	// CleanedOffset is the highest offset at which the log is known to lack a tombstone, or -1.
	CleanedOffset int64
}

// Append encodes p.
func (p *FetchPartition) Append(b []byte) []byte {
	b = appendHead(b, p.Key, p.LeaderEpoch, uint8(p.Flags))
	b = kbin.AppendInt64(b, p.LogStartOffset)
	b = kbin.AppendInt64(b, p.FetchOffset)
	b = kbin.AppendInt32(b, p.LastFetchedEpoch)
	return kbin.AppendInt64(b, p.CleanedOffset)
}

// ReadFetchPartition decodes PositionSize bytes.
func ReadFetchPartition(b []byte) FetchPartition {
	r := kbin.Reader{Src: b}
	return FetchPartition{
		Key: readKey(&r), LeaderEpoch: r.Int32(), Flags: Flags(r.Int8()),
		LogStartOffset: r.Int64(), FetchOffset: r.Int64(), LastFetchedEpoch: r.Int32(), CleanedOffset: r.Int64(),
	}
}

// Kind says what an Entry asks of the follower.
type Kind uint8

const (
	// Records has batches, possibly none, as its payload.
	Records Kind = 0
	// Diverged says that the leader's MatchEpoch ends at MatchEnd, and what follows differs.
	Diverged Kind = 1
	// Reset has the follower restart at Start. The payload is the producer state below it.
	Reset Kind = 2
	// Verified answers Damaged: the leader has checksummed its log from MatchEnd on.
	Verified Kind = 3
)

// PartitionResponse answers a Position.
type PartitionResponse struct {
	Key                             metadata.TopicIDPartition
	LeaderEpoch                     int32
	Kind                            Kind
	HighWatermark, LogStartOffset   int64
	EpochStartOffset, CleanedOffset int64
	DivergingEpoch                  int32
	EndOffset                       int64
	PayloadSize                     int32
}

// Append encodes e, without its payload.
func (e *PartitionResponse) Append(b []byte) []byte {
	b = appendHead(b, e.Key, e.LeaderEpoch, uint8(e.Kind))
	for _, offset := range [...]int64{e.HighWatermark, e.LogStartOffset, e.EpochStartOffset, e.CleanedOffset} {
		b = kbin.AppendInt64(b, offset)
	}
	b = kbin.AppendInt32(b, e.DivergingEpoch)
	b = kbin.AppendInt64(b, e.EndOffset)
	return kbin.AppendInt32(b, e.PayloadSize)
}

// ReadPartitionResponse decodes EntrySize bytes.
func ReadPartitionResponse(b []byte) PartitionResponse {
	r := kbin.Reader{Src: b}
	return PartitionResponse{
		Key: readKey(&r), LeaderEpoch: r.Int32(), Kind: Kind(r.Int8()),
		HighWatermark: r.Int64(), LogStartOffset: r.Int64(), EpochStartOffset: r.Int64(), CleanedOffset: r.Int64(),
		DivergingEpoch: r.Int32(), EndOffset: r.Int64(), PayloadSize: r.Int32(),
	}
}

func appendHead(b []byte, key metadata.TopicIDPartition, leaderEpoch int32, tag uint8) []byte {
	b = kbin.AppendUuid(b, key.Topic)
	b = kbin.AppendInt32(b, key.Partition)
	return append(kbin.AppendInt32(b, leaderEpoch), tag)
}

func readKey(r *kbin.Reader) metadata.TopicIDPartition {
	return metadata.TopicIDPartition{Topic: r.Uuid(), Partition: r.Int32()}
}
