package state

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

const (
	keyVersion, valueVersion = 0, 1
	// previousEpochTag is the tag of a field that Kafka does not have, and that its tools skip.
	previousEpochTag = 10_000
)

// Encode returns the record for a transactional ID's state, in Kafka's format. For a nil state it
// returns a tombstone.
func Encode(id string, t *Transaction, now int64) batch.Record {
	record := batch.Record{Timestamp: now, Key: (&kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}).AppendTo(nil)}
	if t == nil {
		return record
	}
	value := kmsg.NewTxnMetadataValue()
	value.Version, value.State, value.TimeoutMillis = valueVersion, t.State, t.TimeoutMs
	value.ProducerID, value.ProducerEpoch, value.NextProducerID = t.Producer.ID, t.Producer.Epoch, t.NextProducerID
	value.StartTimestamp, value.LastUpdateTimestamp = t.Started, t.Updated
	if t.Previous != NoProducer {
		value.PreviousProducerID = t.Previous.ID
		value.UnknownTags.Set(previousEpochTag, binary.BigEndian.AppendUint16(nil, uint16(t.Previous.Epoch)))
	}
	value.Topics = t.Topics()
	record.Value = value.AppendTo(nil)
	return record
}

// Topics returns the transaction's partitions, grouped by topic.
func (t *Transaction) Topics() (topics []kmsg.TxnMetadataValueTopic) {
	for _, p := range t.Partitions {
		if len(topics) == 0 || topics[len(topics)-1].Topic != p.Topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.Partition)
	}
	return topics
}

// Decode is the inverse of Encode. The result shares no memory with the record.
func Decode(record batch.Record) (id string, t *Transaction, err error) {
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(record.Key); err != nil || key.Version != keyVersion {
		return "", nil, fmt.Errorf("the key at offset %d is not one of version %d", record.Offset, keyVersion)
	}
	if record.Value == nil {
		return key.TransactionalID, nil, nil
	}
	var value kmsg.TxnMetadataValue
	if err := value.ReadFrom(record.Value); err != nil || value.Version != valueVersion || value.State < 0 || value.State > CompleteAbort {
		return "", nil, fmt.Errorf("the value at offset %d is not one of version %d", record.Offset, valueVersion)
	}
	t = &Transaction{
		Producer: Producer{value.ProducerID, value.ProducerEpoch}, Previous: NoProducer, NextProducerID: value.NextProducerID,
		TimeoutMs: value.TimeoutMillis, State: value.State, Started: value.StartTimestamp, Updated: value.LastUpdateTimestamp,
	}
	value.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == previousEpochTag && len(data) == 2 {
			t.Previous = Producer{value.PreviousProducerID, int16(binary.BigEndian.Uint16(data))}
		}
	})
	for _, topic := range value.Topics {
		for _, index := range topic.Partitions {
			t.Partitions = append(t.Partitions, TopicPartition{topic.Topic, index})
		}
	}
	return key.TransactionalID, t, nil
}
