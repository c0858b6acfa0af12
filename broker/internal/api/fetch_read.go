package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/fetchsession"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// replicaReader is a *replication.Leader or a replication.FollowerReader.
type replicaReader interface {
	Partition() *replication.Partition
	Settings() *config.Topic
	LogStartOffset() int64
	HighWatermark() int64
	MaxReadableOffset(replication.Isolation) int64
	EndOfEpoch(epoch int32) (found int32, end int64, err error)
	Consume(offset int64, isolation replication.Isolation, maxBytes int, atLeastOne bool) (storage.Slice, []storage.AbortedTxn, error)
}

// partitionRead is what a request asks of one partition, within what is left of the response's size.
type partitionRead struct {
	request    *kmsg.FetchRequest
	session    *fetchsession.Session
	partition  *fetchsession.Partition
	maxBytes   int
	atLeastOne bool
}

// from reads a replica, unless the consumer has diverged from it or preferred names another.
func (read partitionRead) from(replica replicaReader, preferred func() int32) (r fetchsession.Result, err error) {
	p, isolation := read.partition, isolationOf(read.request.IsolationLevel)
	if read.request.Version < 10 && replica.Settings().Compression == "zstd" {
		return r, kerr.UnsupportedCompressionType // Such a client cannot decompress it (KIP-110).
	}
	read.session.Watch(p, replica.Partition())
	if p.LastFetchedEpoch >= 0 {
		if r.DivergingEpoch, r.DivergingOffset, err = replica.EndOfEpoch(p.LastFetchedEpoch); err != nil {
			return r, err
		}
		if r.DivergingOffset < 0 || p.FetchOffset < replica.LogStartOffset() {
			return r, kerr.OffsetOutOfRange
		}
		r.Diverged = r.DivergingEpoch < p.LastFetchedEpoch || r.DivergingOffset < p.FetchOffset
	}
	if !r.Diverged {
		if r.ReadReplica = preferred(); r.ReadReplica != metadata.NoBroker {
			r.Redirect = fetchsession.ToFollower
		} else if r.Records, r.Aborted, err = replica.Consume(p.FetchOffset, isolation, read.maxBytes, read.atLeastOne); err != nil {
			return r, err
		}
	}
	if r.Records.HasNoRecords() && mayBeKafkaGo(read.request) {
		r.Records.Release()
		r.Records, r.Aborted = storage.Slice{}, nil
	}
	// The offsets are read after the records, because some clients ignore records at or above the high watermark.
	r.LogStart, r.LastStable, r.HighWatermark = replica.LogStartOffset(), replica.MaxReadableOffset(replication.ReadCommitted), replica.HighWatermark()
	if r.MaxReadable = r.HighWatermark; isolation == replication.ReadCommitted {
		r.MaxReadable = r.LastStable
	}
	return r, nil
}

// mayBeKafkaGo recognizes the fetches of kafka-go's Reader, which goes back to offset 1 after a response that has
// only an empty batch. So it waits for the next record instead. Clients that need such a batch to see that they
// have reached the end of a log use a later version, or a session.
func mayBeKafkaGo(request *kmsg.FetchRequest) bool {
	return request.Version == 10 && request.SessionID == 0 && request.SessionEpoch == -1
}
