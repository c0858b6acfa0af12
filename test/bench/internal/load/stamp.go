package load

import (
	"encoding/binary"
	"time"
)

const stampBytes = 20

// A stamp begins each record's value; random bytes follow.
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

var processStart = time.Now()

// now is a monotonic clock that producers and consumers share.
func now() time.Duration { return time.Since(processStart) }
