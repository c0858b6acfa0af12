package remote

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// heldChunk is a chunk in the cache, as the memory of a storage.Slice.
type heldChunk struct{ *entry[contents] }

func (h heldChunk) Bytes() []byte { return h.value.batches }

// Read implements replication.RemoteLogs.
func (s *Service) Read(log *metadata.RemoteLog, read replication.RemoteRead) (storage.Slice, []storage.AbortedTxn, error) {
	if read.MaxBytes <= 0 && !read.AtLeastOne {
		return storage.Slice{}, nil, nil
	}
	r := reading{RemoteRead: read}
	err := s.walkCopy(waiter{wake: read.Wake}, log, nil, read.Offset, read.Limit, r.fromManifest)
	switch {
	case errors.Is(err, errPending):
	case errors.Is(err, errSuperseded):
		return s.Read(log, read) // The failed download says so only once.
	case err != nil:
		return storage.Slice{}, nil, asStorageError(err)
	case !r.answered:
		return storage.Slice{}, nil, replication.ErrNoRemoteRecords
	}
	return r.records, r.aborted, nil
}

func asStorageError(err error) error {
	return kafkaerr.New(kerr.KafkaStorageError, "reading from the object store: %v", err)
}

// reading is one call of Read.
type reading struct {
	replication.RemoteRead
	// answered means that a batch was found, even if it is too large to be among the records.
	answered bool
	records  storage.Slice
	aborted  []storage.AbortedTxn
}

func (r *reading) fromManifest(src source, m *manifest, from, to int64) (more bool, err error) {
	var failure error
	more, err = src.eachChunk(m, from, to, false, func(seg segment, index int) bool {
		var e *entry[contents]
		if e, failure = src.chunk(seg, index); failure != nil {
			return false
		}
		src.readAhead(m, e, seg.Chunks[index].End, to, false)
		r.fromChunk(e, from, min(to, seg.End))
		return !r.answered
	})
	return more, errors.Join(err, failure)
}

// fromChunk takes over the entry. Like a read of a local log, it leaves out the batches that compaction has emptied.
func (r *reading) fromChunk(e *entry[contents], from, to int64) {
	isEmpty := func(b batch.Batch) bool { return b.Count() == 0 }
	found := e.value.locate(from, to, isEmpty, func(b batch.Batch, taken int) bool {
		r.answered = true
		return !isEmpty(b) && (taken+b.Size() <= r.MaxBytes || taken == 0 && r.AtLeastOne)
	})
	if found.from == found.to {
		e.Release()
		return
	}
	r.records = storage.SliceOf(heldChunk{e}, found.from, found.to, found.next)
	first := batch.Batch(e.value.batches[found.from:]).BaseOffset()
	for _, txn := range e.value.aborted {
		if txn.LastOffset >= first && txn.FirstOffset < found.next {
			r.aborted = append(r.aborted, storage.AbortedTxn{ProducerID: txn.ProducerID, FirstOffset: txn.FirstOffset})
		}
	}
}

// DeleteBefore implements replication.RemoteLogs.
func (s *Service) DeleteBefore(ctx context.Context, key metadata.TopicIDPartition, leaderEpoch int32, offset int64) error {
	return s.Controller.RaiseRemoteStart(ctx, decide.RemoteStart{Key: key, LeaderEpoch: leaderEpoch, Offset: offset})
}
