// Package load generates the benchmark's traffic: producers, and consumers that check that every record
// arrives once and in order. A [Spec] describes the traffic and a [Generator] runs it.
//
// The generator shares the processor with the brokers, so it has two kinds of client. The franz-go library,
// which batches and retries, sends traffic that is light or must outlast a fault. All other traffic uses
// prebuilt batches on plain connections, which cost nothing per record.
package load

import (
	"crypto/tls"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ikada-io/ikada/internal/batch"
)

// Spec describes the traffic. All writes are idempotent, with acks=all.
type Spec struct {
	Partitions  int
	Producers   int // clients, each of which writes to every partition
	Consumers   int // clients, which share the partitions
	RecordBytes int
	BatchBytes  int // before compression; a batch holds at least one record
	// Window is how many batches (records, for a client library at a fixed Rate)
	// a producer keeps unacknowledged per partition.
	Window int
	// Rate is the records per second of all producers; 0 is as fast as the brokers allow.
	Rate int

	// Prebuilt sends one batch for each of a broker's partitions in every request, and fails at the first error.
	Prebuilt bool
	// Pinned gives each prebuilt producer one partition, and so one connection.
	Pinned bool
	// Codec, unless none, compresses prebuilt batches, whose values are then text instead of random bytes.
	Codec batch.Codec

	// TransactionRecords, unless 0, has the client library commit transactions of that many records, one at a time.
	TransactionRecords int
	// TLS is nil for plain text.
	TLS *tls.Config
	// Login is nil without SASL.
	Login *plain.Auth
	// MirrorAddrs, unless empty, has the client library's consumers read the topic's copy in that cluster.
	MirrorAddrs []string
	// ClientOptions override the client library's settings.
	ClientOptions []kgo.Opt
}

// Upper bounds on the framing of a batch, and of a record without key or headers.
const (
	batchOverhead  = 70
	recordOverhead = 11
)

// chunkRecords is how many records a producer sends to a partition in one go.
func (s Spec) chunkRecords() int {
	if s.Rate > 0 && !s.Prebuilt {
		return 1
	}
	return max(1, (s.BatchBytes-batchOverhead)/(s.RecordBytes+recordOverhead))
}

// Limit ends a run at whichever bound comes first.
type Limit struct {
	Duration time.Duration
	Bytes    int64
}

// Result is what a run did.
type Result struct {
	Elapsed        time.Duration // until the last record was acknowledged and, if consumers took part, read
	Records, Bytes int64
	// BatchBytes is the size of the prebuilt batches as sent.
	BatchBytes int64
	// Latencies start at the intended send time, so there are none at full speed.
	// Prebuilt batches give only Delivered.
	Acknowledged, Delivered Latencies
	// LongestGap is the longest that a client library went without an acknowledgement from some partition.
	LongestGap time.Duration
}

// Latencies are samples in ascending order: one for each record, or each prebuilt batch.
type Latencies []time.Duration

// Percentile returns the lowest sample that p percent of all samples do not exceed.
func (l Latencies) Percentile(p float64) time.Duration {
	const roundingError = 1e-9
	rank := int(math.Ceil(p/100*float64(len(l)) - roundingError))
	return l[max(rank, 1)-1]
}
