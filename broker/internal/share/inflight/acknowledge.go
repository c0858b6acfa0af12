package inflight

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// AckType is what a consumer says about a record, with the protocol's numbers.
type AckType int8

const (
	// Gap says that the offset has no record.
	Gap AckType = iota
	Accept
	Release
	Reject
	// Renew restarts the record's lock (KIP-1222).
	Renew
)

// Ack acknowledges consecutive offsets in one way.
type Ack struct {
	Span
	Type AckType
}

// Acknowledge applies all of a member's acknowledgements or, after an error, none. They must be in
// order and must not overlap. As in Kafka, those below the start offset are ignored.
func (p *Partition) Acknowledge(member string, acks []Ack, now time.Time, rules Rules) error {
	if err := p.checkHeld(member, acks); err != nil {
		return err
	}
	spans := make([]Span, len(acks))
	for i, ack := range acks {
		spans[i] = ack.Span
	}
	p.change(spans, func(i int, r *run) {
		switch acks[i].Type {
		case Gap, Accept:
			r.State = finished
		case Release:
			r.release(rules)
		case Reject:
			r.archive(Rejected, rules)
		case Renew:
			r.deadline = now.Add(rules.LockDuration)
		}
	})
	return nil
}

// checkHeld fails unless the member has acquired every offset that it acknowledges.
func (p *Partition) checkHeld(member string, acks []Ack) error {
	runs, start := p.runs, p.startOffset()
	for _, ack := range acks {
		if ack.Last >= p.next && len(p.runs) > 0 {
			return kafkaerr.New(kerr.InvalidRequest, "offset %d has not been delivered", ack.Last)
		}
		for at := max(ack.First, start); at <= ack.Last; at = runs[0].Last + 1 {
			for len(runs) > 0 && runs[0].Last < at {
				runs = runs[1:]
			}
			if len(runs) == 0 || at < runs[0].First || runs[0].State != acquired || runs[0].member != member {
				return kafkaerr.New(kerr.InvalidRecordState,
					"this member does not hold offset %d; its lock may have run out, or the partition's leader may have changed", at)
			}
		}
	}
	return nil
}
