package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/batch"
)

// Where a batch's header holds its first and its largest timestamp.
const (
	baseTimestampAt = 27
	maxTimestampAt  = 35
)

// A producerPartition is one producer's writes to one partition. It sends the same records again and again,
// each time with a new batch header.
type producerPartition struct {
	producerID int64
	partition  int32
	// These fields never change, so the producer and the consumer both read them.
	count   int32
	records []byte

	// Only the producer uses these.
	batch batch.Batch
	sent  int32 // records
	due   []time.Duration
	// acknowledgedAt holds the base offset with which each batch was acknowledged.
	acknowledgedAt []int64

	// Only the consumer uses these.
	read    int32
	arrived []time.Duration
	readAt  []int64 // the base offset of each batch
}

func newProducerPartition(producerID int64, partition int32, spec Spec) (*producerPartition, error) {
	newValue := randomValue
	if spec.Codec != batch.None {
		newValue = textValue
	}
	records := make([]batch.Record, spec.chunkRecords())
	for i := range records {
		records[i].Value = newValue(spec.RecordBytes)
	}
	built, err := batch.Build(records).Recompress(spec.Codec)
	if err != nil {
		return nil, err
	}
	return &producerPartition{producerID: producerID, partition: partition, count: built.Count(), records: built[batch.HeaderSize:], batch: built}, nil
}

// next returns the next batch to send, which is valid until the next call.
func (p *producerPartition) next(due time.Duration) batch.Batch {
	created := uint64(processStart.Add(due).UnixMilli())
	binary.BigEndian.PutUint64(p.batch[baseTimestampAt:], created)
	binary.BigEndian.PutUint64(p.batch[maxTimestampAt:], created)
	p.batch.SetProducer(p.producerID, 0, p.sent)
	p.sent += p.count
	return p.batch
}

// accept checks that a fetched batch is the next one that was sent, byte for byte.
func (p *producerPartition) accept(fetched batch.Batch) error {
	switch {
	case fetched.BaseSequence() != p.read:
		return fmt.Errorf("record %d of producer %d, want record %d", fetched.BaseSequence(), p.producerID, p.read)
	case fetched.Count() != p.count || !bytes.Equal(fetched[batch.HeaderSize:], p.records):
		return errors.New("the records differ from those sent")
	case !fetched.ChecksumValid():
		return errors.New("the checksum is wrong")
	}
	p.read += p.count
	p.readAt = append(p.readAt, fetched.BaseOffset())
	return nil
}
