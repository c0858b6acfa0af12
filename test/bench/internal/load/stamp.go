package load

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const stampBytes = 20

// A stamp is the start of the value of each record that a client library sends. Random bytes follow it.
type stamp struct {
	producer uint32
	sequence uint64 // counts one producer's records in one partition
	due      time.Duration
}

func (s stamp) write(value []byte) {
	binary.LittleEndian.PutUint32(value, s.producer)
	binary.LittleEndian.PutUint64(value[4:], s.sequence)
	binary.LittleEndian.PutUint64(value[12:], uint64(s.due))
}

func readStamp(value []byte) stamp {
	return stamp{
		producer: binary.LittleEndian.Uint32(value),
		sequence: binary.LittleEndian.Uint64(value[4:]),
		due:      time.Duration(binary.LittleEndian.Uint64(value[12:])),
	}
}

// A stamper numbers one producer's records.
type stamper struct {
	producer  uint32
	sequences []uint64 // by partition
}

func newStamper(producer, partitions int) *stamper {
	return &stamper{uint32(producer), make([]uint64, partitions)}
}

// address assigns the record to a partition, and stamps it with that partition's next sequence number.
func (s *stamper) address(record *kgo.Record, partition int32, due time.Duration) {
	stamp{s.producer, s.sequences[partition], due}.write(record.Value)
	s.sequences[partition]++
	record.Partition, record.Timestamp = partition, processStart.Add(due)
}
