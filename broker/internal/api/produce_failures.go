package api

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// pipelineFailures makes a retriable failure spread to the connection's requests for that partition
// that were already read. Otherwise the client's retry would land behind them, out of order.
type pipelineFailures struct {
	// until is the stream position from which no request is affected.
	until atomic.Int64

	mu          sync.Mutex
	byPartition map[topicPartition]failure
}

// failure affects the requests that begin strictly between from and until.
type failure struct {
	err         error
	from, until int64
}

// maxFailures bounds what a client that names ever new partitions makes the broker remember.
const maxFailures = 100_000

// retriable leaves out a bad checksum, which is the fault of one request alone, and a name that no
// topic can have, which may be of any length.
func retriable(w *partitionWrite, err error) bool {
	kind := kerr.TypedErrorForCode(kafkaerr.Code(err))
	return kind.Retriable && kind != kerr.CorruptMessage && (w.topic == "" || controller.CheckTopicName(w.topic) == nil)
}

// record records the failure of the request at position, when received bytes had been read.
func (f *pipelineFailures) record(position int64, w *partitionWrite, err error, received int64) {
	if !retriable(w, err) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	key := topicPartition{w.topic, w.result.Partition}
	if earlier, ok := f.byPartition[key]; ok && earlier.covers(position) {
		return // its consequence must not prolong it
	}
	if f.byPartition == nil || len(f.byPartition) >= maxFailures {
		f.byPartition = map[topicPartition]failure{}
	}
	f.byPartition[key] = failure{err, position, received}
	f.until.Store(max(f.until.Load(), received))
}

// inherited returns the earlier failure that the request at position must share, if any.
func (f *pipelineFailures) inherited(position int64, w *partitionWrite) error {
	if position >= f.until.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier := f.byPartition[topicPartition{w.topic, w.result.Partition}]; earlier.covers(position) {
		return earlier.err
	}
	return nil
}

func (f failure) covers(position int64) bool { return f.from < position && position < f.until }

// expectedRetries holds, by partition, the batch that a producer is to send again. A partition that
// does not know the producer takes any sequence, so a later batch that was still on its way
// would get in first. It is for the connection's reading goroutine alone.
type expectedRetries map[topicPartition]batchID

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

func (f *expectedRetries) failed(w *partitionWrite, err error) {
	key := topicPartition{w.topic, w.result.Partition}
	if earlier, ok := (*f)[key]; w.id.producerID < 0 || !retriable(w, err) || ok && earlier.precedes(w.id) {
		return
	}
	if *f == nil || len(*f) >= maxFailures {
		*f = expectedRetries{}
	}
	(*f)[key] = w.id
}

func (f expectedRetries) check(w *partitionWrite) error {
	key := topicPartition{w.topic, w.result.Partition}
	earlier, ok := f[key]
	if !ok {
		return nil
	}
	if _, sequenced := w.leader.ProducerTxnState(earlier.producerID, earlier.epoch); !sequenced && earlier.precedes(w.id) {
		return kafkaerr.New(kerr.OutOfOrderSequenceNumber, "producer %d has yet to repeat sequence %d", earlier.producerID, earlier.sequence)
	}
	delete(f, key)
	return nil
}
