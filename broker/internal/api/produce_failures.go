package api

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// failureKey names the partition of a failed write. It has the topic's name, or else the ID that the request gave
// for a topic which this broker did not know.
type failureKey struct {
	topicPartition
	unknownID metadata.TopicID
}

// findFailure returns what is kept for a write's partition, and its key. An entry under the topic's ID still counts
// once the broker knows the topic, as happens within moments of its creation.
func findFailure[V any](kept map[failureKey]V, w *partitionWrite) (key failureKey, earlier V, found bool) {
	key = failureKey{topicPartition{index: w.result.Partition}, w.topicID}
	if earlier, found = kept[key]; !found && w.topic != "" {
		key = failureKey{topicPartition: topicPartition{w.topic, w.result.Partition}}
		earlier, found = kept[key]
	}
	return key, earlier, found
}

// pipelineFailures keeps a producer's records in order after a retriable error. The connection's later
// requests for that partition, as far as they had already been read, fail with the same error. Otherwise the
// client's retry would land behind them. It is safe for concurrent use.
type pipelineFailures struct {
	// until is the position in the connection's bytes from which no request is affected. It spares requests
	// the lock.
	until atomic.Int64

	mu          sync.Mutex
	byPartition map[failureKey]failure
}

// failure is an error that the requests inherit whose positions lie strictly between from and until.
type failure struct {
	err         error
	from, until int64
}

// maxFailures bounds the partitions that a connection remembers failures for, since a client can name any.
const maxFailures = 100_000

// retriable reports whether the client will send the write again, so that its order matters. That excludes a
// bad checksum, which is the fault of one request alone. It also excludes a name that no topic can have, which
// may be too long to keep.
func retriable(w *partitionWrite, err error) bool {
	kind := kerr.TypedErrorForCode(kafkaerr.Code(err))
	return kind.Retriable && kind != kerr.CorruptMessage && (w.topic == "" || decide.CheckTopicName(w.topic) == nil)
}

// record notes that the request at position failed, at a time when received bytes had been read.
func (f *pipelineFailures) record(position int64, w *partitionWrite, err error, received int64) {
	if !retriable(w, err) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key, earlier, ok := findFailure(f.byPartition, w)
	if ok && earlier.covers(position) {
		return // An inherited failure must not be passed on to yet more requests.
	}
	if f.byPartition == nil || len(f.byPartition) >= maxFailures {
		f.byPartition = map[failureKey]failure{}
	}
	f.byPartition[key] = failure{err, position, received}
	f.until.Store(max(f.until.Load(), received))
}

// inherited returns the earlier failure that the request at position must share, if there is one.
func (f *pipelineFailures) inherited(position int64, w *partitionWrite) error {
	if position >= f.until.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, earlier, _ := findFailure(f.byPartition, w); earlier.covers(position) {
		return earlier.err
	}
	return nil
}

func (f failure) covers(position int64) bool { return f.from < position && position < f.until }

// expectedRetries holds, for each partition, an idempotent producer's batch that failed and will be sent
// again. A partition that does not know the producer accepts any sequence number, so without this a later
// batch that was already on its way would get in first. Only the connection's reading goroutine uses it.
type expectedRetries map[failureKey]batchID

// batchID identifies a batch of an idempotent producer.
type batchID struct {
	producerID int64
	epoch      int16
	sequence   int32
}

func batchIDOf(b batch.Batch) batchID {
	return batchID{b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()}
}

func (a batchID) precedes(other batchID) bool {
	return a.producerID == other.producerID && a.epoch == other.epoch && a.sequence < other.sequence
}

// failed notes that a write was not appended, unless an earlier batch of its producer is already expected.
func (f *expectedRetries) failed(w *partitionWrite, err error) {
	key, earlier, ok := findFailure(*f, w)
	if w.id.producerID < 0 || !retriable(w, err) || ok && earlier.precedes(w.id) {
		return
	}
	if *f == nil || len(*f) >= maxFailures {
		*f = expectedRetries{}
	}
	(*f)[key] = w.id
}

// check refuses a write that would overtake the expected retry.
func (f expectedRetries) check(w *partitionWrite) error {
	if len(f) == 0 {
		return nil
	}
	key, earlier, ok := findFailure(f, w)
	if !ok {
		return nil
	}
	if _, sequenced := w.leader.ProducerTxnState(earlier.producerID, earlier.epoch); !sequenced && earlier.precedes(w.id) {
		return kafkaerr.New(kerr.OutOfOrderSequenceNumber, "producer %d has yet to repeat sequence %d", earlier.producerID, earlier.sequence)
	}
	delete(f, key)
	return nil
}
