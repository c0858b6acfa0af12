package wire

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxProduceEntries bounds the topics and partitions of one request, each of which takes a few
	// bytes on the wire and hundreds in memory.
	maxProduceEntries = 100_000
	// minEntryBytes is the least that one of them takes on the wire.
	minEntryBytes = 3
)

// tooManyEntries counts a produce request's topics and partitions without allocating. What is
// garbled it leaves to the decoder.
func tooManyEntries(request *kmsg.ProduceRequest, body []byte) bool {
	if len(body) <= maxProduceEntries*minEntryBytes {
		return false
	}
	r, flexible := kbin.Reader{Src: body}, request.IsFlexible()
	length := func(short bool) int {
		switch {
		case flexible:
			return max(0, int(r.Uvarint())-1)
		case short:
			return max(0, int(r.Int16()))
		}
		return max(0, int(r.Int32()))
	}
	skipTags := func() {
		if flexible {
			kmsg.SkipTags(&r)
		}
	}
	if request.Version >= 3 {
		r.Span(length(true)) // the transactional ID
	}
	r.Span(2 + 4) // acks and timeout
	topics := length(false)
	entries := topics
	for ; topics > 0 && entries <= maxProduceEntries && r.Ok(); topics-- {
		if request.Version >= 13 {
			r.Uuid()
		} else {
			r.Span(length(true))
		}
		partitions := length(false)
		for entries += partitions; partitions > 0 && entries <= maxProduceEntries && r.Ok(); partitions-- {
			r.Int32()
			r.Span(length(false))
			skipTags()
		}
		skipTags()
	}
	return entries > maxProduceEntries
}
