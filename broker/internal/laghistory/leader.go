package laghistory

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// These bound the batch headers that a leader reads for one search, and for all those of a request.
const (
	batchesPerSearch  = 500
	batchesPerRequest = 2000
)

// PeerRequest is a coordinator's question to the leader of some partitions.
type PeerRequest struct {
	Topics   []TopicPartitions `cbor:"1,keyasint,omitempty"`
	Searches []Search          `cbor:"2,keyasint,omitempty"`
}

// TopicPartitions names the partitions of one topic whose bounds are wanted.
type TopicPartitions struct {
	Topic      metadata.TopicID `cbor:"1,keyasint"`
	Partitions []int32          `cbor:"2,keyasint,omitempty"`
}

// Search asks for the first record from an offset on that is neither a marker nor aborted.
type Search struct {
	Key  metadata.TopicIDPartition `cbor:"1,keyasint"`
	From int64                     `cbor:"2,keyasint,omitempty"`
}

// PeerReply follows the order of its request. It is empty if the broker is still starting.
type PeerReply struct {
	// Starts and Ends have admin.Unknown for a partition that the broker cannot answer for.
	Starts []int64 `cbor:"1,keyasint,omitempty"`
	Ends   []int64 `cbor:"2,keyasint,omitempty"`
	Found  []Found `cbor:"3,keyasint,omitempty"`
}

// Found is how far a search has come. No record that it was looking for is before Offset.
type Found struct {
	Offset int64 `cbor:"1,keyasint,omitempty"`
	Kind   int8  `cbor:"2,keyasint,omitempty"`
}

// The values of Found.Kind.
const (
	// noRecordYet means that the search has stopped at a limit, an error, an open transaction or the end of the log.
	noRecordYet = iota
	lastingRecord
	compactableRecord
)

// Answer serves a request from the partitions that a broker leads.
func Answer(ctx context.Context, replicas *replication.ReplicaManager, request PeerRequest) (reply PeerReply) {
	budget := batchesPerRequest
	// The searches come first, so that none finds an offset beyond the end that is reported.
	for _, s := range request.Searches {
		found := Found{Offset: s.From}
		if leader := replicas.CurrentLeader(s.Key); leader != nil && ctx.Err() == nil {
			var read int
			found, read = firstRecord(leader, s.From, min(budget, batchesPerSearch))
			budget -= read
		}
		reply.Found = append(reply.Found, found)
	}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			start, end := int64(admin.Unknown), int64(admin.Unknown)
			if leader := replicas.CurrentLeader(metadata.TopicIDPartition{Topic: topic.Topic, Partition: index}); leader != nil {
				first := leader.LogStartOffset()
				if latest, err := leader.Latest(replication.ReadUncommitted); err == nil {
					start, end = first, latest.Offset
				}
			}
			reply.Starts, reply.Ends = append(reply.Starts, start), append(reply.Ends, end)
		}
	}
	return reply
}

// firstRecord makes a search, in which it reads the headers of at most limit batches. It downloads nothing from an
// object store, and takes an offset that is only there for a record.
func firstRecord(leader *replication.Leader, from int64, limit int) (found Found, read int) {
	record := int8(lastingRecord)
	if leader.Settings().Compact {
		record = compactableRecord
	}
	found.Offset = max(from, leader.LogStartOffset())
	if found.Offset < leader.Partition().LogStartOffset() {
		return Found{found.Offset, record}, 0
	}
	header := make(batch.Batch, batch.HeaderSize)
	for stable := leader.MaxReadableOffset(replication.ReadCommitted); found.Offset < stable && read < limit; {
		read++
		records, aborted, err := leader.PeekCommitted(found.Offset)
		size, next := records.Len(), records.Next()
		if err == nil && size > 0 {
			err = records.ReadPart(header, 0)
		}
		records.Release()
		if err != nil || size == 0 {
			break
		}
		isAborted := header.Transactional() && slices.ContainsFunc(aborted, func(t storage.AbortedTxn) bool { return t.ProducerID == header.ProducerID() })
		if !header.Control() && header.Count() > 0 && !isAborted {
			return Found{max(found.Offset, header.BaseOffset()), record}, read
		}
		found.Offset = next
	}
	return found, read
}
