//go:build compat

package differential_test

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// batchVersion is the first version of Produce that carries record batches.
const batchVersion = 3

func (s *caseRun) produceRequest(topic string, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: s.topicIDs[topic],
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}},
	}}}
}

func produce(s *caseRun) {
	topic, records := s.ownTopic("topic"), threeRecords.encode()
	s.check("old message format", s.produceRequest(topic, 0, legacyMessage()))
	if s.version < batchVersion {
		return
	}
	acked := func(acks int16, topic string) kmsg.Request {
		return with(s.produceRequest(topic, 0, records), func(r *kmsg.ProduceRequest) { r.Acks = acks })
	}
	s.check("acks 0", acked(0, topic))
	s.check("acks 1", acked(1, topic))
	s.check("acks all", acked(-1, topic))
	s.check("acks 2", acked(2, topic))
	s.check("acks 0 to an unknown topic", acked(0, absentTopic))
	for _, codec := range testbed.Codecs[1:] {
		s.check(codec, s.produceRequest(topic, 0, batch{times: []int64{5, 9, 7}, codec: codec, padding: 99}.encode()))
	}
	s.check("leader epoch set", s.produceRequest(topic, 0, edited(func(b *kmsg.RecordBatch) { b.PartitionLeaderEpoch = 7 })))
	s.check("no max timestamp", s.produceRequest(topic, 0, edited(func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 })))
	s.check("unknown topic", s.produceRequest(absentTopic, 0, records))
	s.check("illegal topic name", s.produceRequest("not legal!", 0, records))
	s.check("unknown partition", s.produceRequest(topic, 1, records))
	s.check("negative partition", s.produceRequest(topic, -1, records))
	s.check("to a follower", s.produceRequest(sharedTopic, 2, records))
	s.check("to a broker without a replica", s.produceRequest(remoteTopic, 0, records))
	s.onCoordinator().check("to an internal topic", s.produceRequest("__consumer_offsets", 0, records))
	s.check("one good and one unknown topic", with(s.produceRequest(topic, 0, records), func(r *kmsg.ProduceRequest) {
		r.Topics = append(r.Topics, s.produceRequest(absentTopic, 0, records).Topics...)
	}))
	s.check("no topics", &kmsg.ProduceRequest{Acks: 1})
	s.check("what was stored", s.fetchRequest(topic, 0, 0))
}

func produceMalformed(s *caseRun) {
	if s.version < batchVersion {
		return
	}
	topic, good := s.ownTopic("topic"), threeRecords.encode()
	send := func(label string, records []byte) { s.check(label, s.produceRequest(topic, 0, records)) }
	send("bad checksum", with(slices.Clone(good), func(b []byte) { b[len(b)-2]++ }))
	send("empty records", []byte{})
	send("cut short", good[:len(good)-5])
	send("two batches", slices.Concat(good, good))
	send("no records in the batch", batch{}.encode())
	send("base offset set", edited(func(b *kmsg.RecordBatch) { b.FirstOffset = 5 }))
	send("count and last offset disagree", edited(func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 5 }))
	send("fewer records than counted", edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 4, 3 }))
	send("more records than counted", edited(func(b *kmsg.RecordBatch) { b.NumRecords, b.LastOffsetDelta = 2, 1 }))
	send("control batch", edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }))
	send("unknown codec", edited(func(b *kmsg.RecordBatch) { b.Attributes = 7 }))
	send("gzip that is not", edited(func(b *kmsg.RecordBatch) { b.Attributes = 1 }))
	send("claims log append time", edited(func(b *kmsg.RecordBatch) { b.Attributes = 0x08 }))
	send("producer ID without a sequence", edited(func(b *kmsg.RecordBatch) { b.ProducerID, b.ProducerEpoch = 5, 0 }))
	s.check("nothing was stored", listOffsetsRequest(topic, 0, latest))
}

func produceAgainstTopicRules(s *caseRun) {
	if s.version < batchVersion {
		return
	}
	strict := s.ownTopic("strict", "cleanup.policy=compact", "max.message.bytes=1000", "message.timestamp.after.max.ms=60000")
	s.check("too large", s.produceRequest(strict, 0, batch{times: []int64{1}, padding: 1000}.encode()))
	s.check("too large only when decompressed", s.produceRequest(strict, 0, batch{times: []int64{1}, padding: 5000, codec: "gzip"}.encode()))
	s.check("no key on a compacted topic", s.produceRequest(strict, 0, batch{times: []int64{1}, keyless: true}.encode()))
	tomorrow := time.Now().Add(24*time.Hour).UnixMilli() - epoch
	s.check("timestamp too far ahead", s.produceRequest(strict, 0, batch{times: []int64{1, tomorrow}}.encode()))

	rewriting := s.ownTopic("rewriting", "message.timestamp.type=LogAppendTime", "compression.type=lz4")
	s.check("log append time", s.produceRequest(rewriting, 0, threeRecords.encode()))
	s.check("recompressed", s.produceRequest(rewriting, 0, batch{times: []int64{1, 2}, codec: "gzip"}.encode()))
	s.check("what was rewritten", s.fetchRequest(rewriting, 0, 0))
}

func produceIdempotently(s *caseRun) {
	if s.version < batchVersion {
		return
	}
	topic := s.ownTopic("topic")
	newProducer := func() int64 {
		return s.untilAccepted(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse).ProducerID
	}
	id := newProducer()
	send := func(label string, epoch int16, sequence int32) {
		s.check(label, s.produceRequest(topic, 0, edited(func(b *kmsg.RecordBatch) {
			b.ProducerID, b.ProducerEpoch, b.FirstSequence = id, epoch, sequence
		})))
	}
	send("first sequence", 0, 0)
	send("repeated batch", 0, 0)
	send("gap in the sequence", 0, 9)
	send("overlapping sequence", 0, 1)
	for sequence := int32(3); sequence <= 15; sequence += 3 {
		send("next sequence", 0, sequence)
	}
	send("repeat of the fifth last batch", 0, 3)
	send("repeat of the sixth last batch", 0, 0)
	send("new epoch in mid-sequence", 1, 18)
	send("new epoch", 1, 0)
	send("old epoch", 0, 18)
	id = newProducer()
	send("unknown producer in mid-sequence", 0, math.MaxInt32-2)
	send("sequence wraps", 0, 0)
	s.check("what was stored", s.fetchRequest(topic, 0, 0))
}

func initProducerID(s *caseRun) {
	request := func(change func(*kmsg.InitProducerIDRequest)) kmsg.Request {
		return with(kmsg.NewPtrInitProducerIDRequest(), change)
	}
	first := s.untilAccepted(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse)
	s.note("new producer", first)
	s.note("existing producer", s.untilAccepted(request(func(r *kmsg.InitProducerIDRequest) {
		r.ProducerID, r.ProducerEpoch = first.ProducerID, first.ProducerEpoch
	})))
	s.check("empty transactional ID", request(func(r *kmsg.InitProducerIDRequest) { r.TransactionalID = new("") }))
	if s.version >= 3 {
		s.check("ID without an epoch", request(func(r *kmsg.InitProducerIDRequest) { r.ProducerID = first.ProducerID }))
	}
}
