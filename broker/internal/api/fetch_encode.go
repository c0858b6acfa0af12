package api

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/fetchsession"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/zerocopy"
	"github.com/ikada-io/ikada/replication"
)

// fetchEncoder writes a Fetch response by hand, because kmsg would copy the records.
type fetchEncoder struct {
	*zerocopy.Message
	version       int16
	flexible      bool
	readCommitted bool
}

// fetchHead holds the fields that precede a Fetch response's topics.
type fetchHead struct {
	throttleMillis, sessionID int32
	err                       error
}

// encodeFetch appends a response to reply, which owns the partitions' records from then on, even after an
// error. It calls hintFor for the partitions that have failed.
func encodeFetch(
	reply *zerocopy.Message, request *kmsg.FetchRequest, head fetchHead, partitions []*fetchsession.Partition,
	hintFor func(*fetchsession.Partition) *leaderHint,
) error {
	e := fetchEncoder{reply, request.Version, request.IsFlexible(), isolationOf(request.IsolationLevel) == replication.ReadCommitted}
	e.Bytes = kbin.AppendInt32(e.Bytes, head.throttleMillis)
	if e.version >= 7 {
		e.Bytes = kbin.AppendInt32(kbin.AppendInt16(e.Bytes, kafkaerr.Code(head.err)), head.sessionID)
	}
	topics := 0
	for rest := partitions; len(rest) > 0; rest = rest[sameTopic(rest):] {
		topics++
	}
	e.length(topics)
	var err error
	var hinted []kmsg.FetchResponseBroker
	for len(partitions) > 0 {
		n := sameTopic(partitions)
		e.topic(partitions[0])
		e.length(n)
		for _, p := range partitions[:n] {
			var hint *leaderHint
			if p.Result.Err != nil && e.version >= firstFetchWithHints {
				hint = hintFor(p)
			}
			if hint != nil {
				hinted = hint.addTo(hinted)
			}
			err = cmp.Or(err, e.partition(p, hint))
		}
		e.noTags()
		partitions = partitions[n:]
	}
	e.brokersTag(hinted)
	return err
}

// sameTopic counts the partitions at the start of the list that belong to the first one's topic.
func sameTopic(partitions []*fetchsession.Partition) int {
	n := 1
	for n < len(partitions) && partitions[n].Topic == partitions[0].Topic && partitions[n].TopicID == partitions[0].TopicID {
		n++
	}
	return n
}

func (e fetchEncoder) topic(p *fetchsession.Partition) {
	switch {
	case e.version >= fetchsession.FirstVersionByID:
		e.Bytes = kbin.AppendUuid(e.Bytes, p.TopicID)
	case e.flexible:
		e.Bytes = kbin.AppendCompactString(e.Bytes, p.Topic)
	default:
		e.Bytes = kbin.AppendString(e.Bytes, p.Topic)
	}
}

func (e fetchEncoder) partition(p *fetchsession.Partition, hint *leaderHint) error {
	r := &p.Result
	e.Bytes = kbin.AppendInt32(e.Bytes, p.Partition)
	e.Bytes = kbin.AppendInt16(e.Bytes, kafkaerr.Code(r.Err))
	e.Bytes = kbin.AppendInt64(e.Bytes, r.HighWatermark)
	e.Bytes = kbin.AppendInt64(e.Bytes, r.LastStable)
	if e.version >= 5 {
		e.Bytes = kbin.AppendInt64(e.Bytes, r.LogStart)
	}
	// The list of aborted transactions is null for read_uncommitted consumers.
	if e.readCommitted && r.Err == nil && r.Redirect == fetchsession.NoRedirect {
		e.length(len(r.Aborted))
		for _, a := range r.Aborted {
			e.Bytes = kbin.AppendInt64(kbin.AppendInt64(e.Bytes, a.ProducerID), a.FirstOffset)
			e.noTags()
		}
	} else {
		e.length(-1)
	}
	if e.version >= firstFetchWithRack {
		e.Bytes = kbin.AppendInt32(e.Bytes, r.PreferredReadReplica())
	}
	e.length(r.Records.Len()) // The records are never null, which librdkafka rejects.
	err := zerocopy.AppendRecords(e.Message, r.Records)
	const divergingEpochTag, currentLeaderTag = 0, 1
	switch {
	case r.Diverged:
		e.soleTag(divergingEpochTag, append(kbin.AppendInt64(kbin.AppendInt32(nil, r.DivergingEpoch), r.DivergingOffset), 0))
	case hint != nil:
		e.soleTag(currentLeaderTag, append(kbin.AppendInt32(kbin.AppendInt32(nil, hint.broker.NodeID), hint.epoch), 0))
	default:
		e.noTags()
	}
	return err
}

// brokersTag ends the response with the addresses of the leaders that its hints name.
func (e fetchEncoder) brokersTag(brokers []kmsg.FetchResponseBroker) {
	if len(brokers) == 0 {
		e.noTags()
		return
	}
	e.soleTag(0, appendBrokers(nil, brokers))
}

func appendBrokers(dst []byte, brokers []kmsg.FetchResponseBroker) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(brokers))
	for _, b := range brokers {
		dst = kbin.AppendCompactString(kbin.AppendInt32(dst, b.NodeID), b.Host)
		dst = append(kbin.AppendCompactNullableString(kbin.AppendInt32(dst, b.Port), b.Rack), 0)
	}
	return dst
}

// soleTag writes a section of tagged fields (KIP-482) that has one field. A structure in that field must end
// with a zero, which is its own empty section.
func (e fetchEncoder) soleTag(tag byte, field []byte) {
	e.Bytes = append(kbin.AppendUvarint(append(e.Bytes, 1, tag), uint32(len(field))), field...)
}

// length writes the length of an array or of bytes. The length -1 means null.
func (e fetchEncoder) length(n int) {
	if e.flexible {
		e.Bytes = kbin.AppendUvarint(e.Bytes, uint32(n+1))
	} else {
		e.Bytes = kbin.AppendInt32(e.Bytes, int32(n))
	}
}

// noTags writes an empty section of tagged fields, in the versions that have them.
func (e fetchEncoder) noTags() {
	if e.flexible {
		e.Bytes = append(e.Bytes, 0)
	}
}
