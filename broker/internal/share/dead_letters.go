package share

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/replication"
)

const (
	// deadLetterBatchBytes is the size beyond which a batch takes no further dead letter.
	deadLetterBatchBytes = 1 << 20
	// letterOverhead is more than a dead letter takes without its key, value, topic name and group ID.
	letterOverhead = 320
)

// causes holds the values of the header __dlq.errors.message. Applications compare them with Kafka's.
var causes = map[inflight.State]string{
	inflight.Rejected:  "Offset rejected by client.",
	inflight.Exhausted: "Offset delivery count exceeded the threshold.",
}

// deadLetters collects the records of one batch for a dead-letter topic.
type deadLetters struct {
	group, topic string
	partition    int32
	now          time.Time
	// maxBytes is the dead-letter topic's max.message.bytes.
	maxBytes int
	// pending holds the offsets that have no record yet, and covered those that have.
	pending []inflight.Range
	covered []inflight.Span
	records []batch.Record
	size    int
	full    bool
}

func (d *deadLetters) hasRoom() bool { return !d.full && len(d.pending) > 0 }

// add adds the record for the first pending offset, unless the batch turns out to be full. A key and value
// that would not fit in any batch are left out, since the partition would otherwise be stuck on them.
func (d *deadLetters) add(key, value []byte) {
	size := letterOverhead + len(d.group) + len(d.topic)
	if batch.HeaderSize+size+len(key)+len(value) > d.maxBytes {
		key, value = nil, nil
	}
	size += len(key) + len(value)
	if d.full = len(d.records) > 0 && batch.HeaderSize+d.size+size > min(d.maxBytes, deadLetterBatchBytes); d.full {
		return
	}
	r := &d.pending[0]
	record := batch.Record{Timestamp: d.now.UnixMilli(), Key: bytes.Clone(key), Value: bytes.Clone(value)}
	record.SetHeaders(
		"__dlq.errors.topic", d.topic,
		"__dlq.errors.partition", strconv.Itoa(int(d.partition)),
		"__dlq.errors.offset", strconv.FormatInt(r.First, 10),
		"__dlq.errors.group", d.group,
		"__dlq.errors.delivery.count", strconv.Itoa(int(r.Deliveries)),
		"__dlq.errors.message", causes[r.State],
	)
	d.records, d.size, d.covered = append(d.records, record), d.size+size, append(d.covered, inflight.Span{First: r.First, Last: r.First})
	if r.First++; r.First > r.Last {
		d.pending = d.pending[1:]
	}
}

// addWithoutCopies adds the pending offsets below end, whose records are no longer in the log.
func (d *deadLetters) addWithoutCopies(end int64) {
	for d.hasRoom() && d.pending[0].First < end {
		d.add(nil, nil)
	}
}

// addCopies reads the batch of the first pending offset, and adds the pending offsets up to its end.
func (d *deadLetters) addCopies(leader *replication.Leader, memory *batch.MemoryLimit) error {
	offset := d.pending[0].First
	source, err := leader.Read(offset, leader.LogEndOffset(), 1, true)
	if err != nil && !errors.Is(err, kerr.OffsetOutOfRange) {
		return err
	}
	if source.Len() == 0 {
		d.addWithoutCopies(offset + 1)
		return nil
	}
	defer source.Release()
	data := make([]byte, source.Len())
	if err := source.ReadInto(data); err != nil {
		return err
	}
	err = memory.Walk(data, func(record batch.Record) bool {
		if d.addWithoutCopies(record.Offset); d.hasRoom() && d.pending[0].First == record.Offset {
			d.add(record.Key, record.Value)
		}
		return d.hasRoom()
	})
	if err == nil {
		d.addWithoutCopies(source.Next())
	}
	return err
}
