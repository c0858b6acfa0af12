package batch

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Marker is the control record that commits or aborts a producer's transaction in one partition
// (KIP-98). Coordinators send it to leaders over the cluster port, hence the CBOR keys.
type Marker struct {
	ProducerID       int64 `cbor:"1,keyasint"`
	ProducerEpoch    int16 `cbor:"2,keyasint"`
	Commit           bool  `cbor:"3,keyasint,omitempty"`
	CoordinatorEpoch int32 `cbor:"4,keyasint"`
	// Timestamp is when the coordinator decided. It rises with each of a producer's transactions,
	// so a partition can tell a late copy of a marker from the next one.
	Timestamp int64 `cbor:"5,keyasint"`
}

// Batch encodes the marker as a control batch.
func (m Marker) Batch() Batch {
	key := kmsg.ControlRecordKey{Type: kmsg.ControlRecordKeyTypeAbort}
	if m.Commit {
		key.Type = kmsg.ControlRecordKeyTypeCommit
	}
	value := kmsg.EndTxnMarker{CoordinatorEpoch: m.CoordinatorEpoch}
	b := Build([]Record{{Timestamp: m.Timestamp, Key: key.AppendTo(nil), Value: value.AppendTo(nil)}})
	b.setFlags(b.flags() | controlBit)
	b.SetTransaction(m.ProducerID, m.ProducerEpoch, -1)
	return b
}

// SetTransaction makes the batch part of a producer's transaction. A coordinator's own writes need
// no deduplication, and use the sequence -1.
func (b Batch) SetTransaction(id int64, epoch int16, baseSequence int32) {
	b.setFlags(b.flags() | transactionalBit)
	b.SetProducer(id, epoch, baseSequence)
}

// Marker decodes a whole control batch. It reports false for any other batch.
func (b Batch) Marker() (m Marker, ok bool) {
	if !b.Control() {
		return m, false
	}
	m = Marker{ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch(), Timestamp: b.MaxTimestamp()}
	_ = b.Walk(func(r Record) bool { // a batch that cannot be read is no marker
		if ok = len(r.Key) >= 4 && len(r.Value) >= 6; ok {
			m.Commit = kmsg.ControlRecordKeyType(binary.BigEndian.Uint16(r.Key[2:])) == kmsg.ControlRecordKeyTypeCommit
			m.CoordinatorEpoch = int32(binary.BigEndian.Uint32(r.Value[2:]))
		}
		return false
	})
	return m, ok
}
