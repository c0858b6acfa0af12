package storage

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// ProducerState is what a log remembers of one producer, as DescribeProducers shows it (KIP-664). A
// field is -1 if the producer has not done what it describes.
type ProducerState struct {
	ID            int64
	Epoch         int16
	LastSequence  int32
	LastTimestamp int64
	// CurrentTxnFirstOffset is the first offset of its open transaction.
	CurrentTxnFirstOffset int64
	// MarkerTimestamp and CoordinatorEpoch are those of its last transaction marker.
	MarkerTimestamp  int64
	CoordinatorEpoch int32
}

// Producer looks a producer up.
func (l *Log) Producer(id int64) (ProducerState, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.local.producers.Find(id); p != nil {
		return describeProducer(p), true
	}
	return ProducerState{}, false
}

// A limit for each log does not bound the memory of many logs. A log directory is crowded once its logs
// together know crowdedProducers, or crowdedLogs times the limit if that is more. Each may then know only
// crowdedLimit, which refuses new producers where they have piled up, and nowhere else.
const (
	crowdedProducers = 10_000_000
	crowdedLogs      = 40
	crowdedLimit     = 1000
)

// CheckRoomFor refuses a producer that the log does not know, if it knows limit others or its directory
// is crowded.
func (l *Log) CheckRoomFor(producerID int64, limit int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, id := l.local.producers.Count(), l.ID()
	if known < min(limit, crowdedLimit) || l.local.producers.Find(producerID) != nil {
		return nil
	}
	if known >= limit {
		return kafkaerr.New(kerr.PolicyViolation, "partition %d of %s remembers %d other producers (cluster.max.producers.per.partition)", id.Partition, id.Topic, limit)
	}
	if total := l.LogDir().producers.Load(); total >= max(crowdedProducers, crowdedLogs*int64(limit)) {
		return kafkaerr.New(kerr.PolicyViolation, "partition %d of %s remembers %d other producers, and its log directory %d in all; "+
			"reuse producers, lower producer.id.expiration.ms or raise cluster.max.producers.per.partition", id.Partition, id.Topic, known, total)
	}
	return nil
}

// Producers lists the producers in order of ID.
func (l *Log) Producers() (all []ProducerState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.local.producers.SnapshotBelow(l.LogEndOffset()) {
		all = append(all, describeProducer(&p))
	}
	return all
}

// ForgetProducersBelow drops what the log knows of producers from the committed batches below offset. It lasts only
// until the log is truncated or loaded again.
func (l *Log) ForgetProducersBelow(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local.producers.ForgetBelow(offset)
}

// maxMirroredProducers is how many producers a mirror's log knows before it forgets those that it does not need.
// Nobody limits the source's producers here, and years of them may arrive within the time after which one expires.
const maxMirroredProducers = 10_000

// limitMirroredProducers is called with mu held.
func (l *Log) limitMirroredProducers(config *Config) {
	if config.Mirror && l.local.producers.Count() > maxMirroredProducers {
		l.local.producers.ForgetBelow(l.HighWatermark())
	}
}

// ProducerSnapshot encodes the producers' state below offset, for another replica's
// TruncateFullyAndStartAt.
func (l *Log) ProducerSnapshot(offset int64) []byte {
	return frame.Seal(producerSnapshot{l.producersBelow(offset)})
}

func (l *Log) producersBelow(offset int64) []producers.Producer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.local.producers.SnapshotBelow(offset)
}

func describeProducer(p *producers.Producer) ProducerState {
	d := ProducerState{ID: p.ID, Epoch: p.Epoch, CurrentTxnFirstOffset: none, MarkerTimestamp: none, CoordinatorEpoch: none}
	d.LastSequence, d.LastTimestamp = p.Latest()
	if p.CurrentTxnFirstOffset != nil {
		d.CurrentTxnFirstOffset = *p.CurrentTxnFirstOffset
	}
	if p.Marker != nil {
		d.MarkerTimestamp, d.CoordinatorEpoch = p.Marker.Timestamp, p.Marker.CoordinatorEpoch
	}
	return d
}
