package share

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Request is one ShareFetch or ShareAcknowledge request in progress. One goroutine uses it.
type Request struct {
	// Partitions are those of the session, and Added those that this request has added to it. Neither may
	// be changed.
	Partitions []metadata.TopicIDPartition
	Added      map[metadata.TopicIDPartition]bool
	// Settings are the group's.
	Settings *config.ShareGroup

	session *session
	group   *shareGroup
	epoch   int32
	// firstWrite is the number of the first write that began after the request.
	firstWrite int64
	// pending holds the acknowledgements that nobody has waited for yet, and failed the errors of the others.
	pending []pendingAck
	failed  map[metadata.TopicIDPartition]error
}

// pendingAck is an acknowledgement that becomes durable with the write of the given number.
type pendingAck struct {
	partition *sharePartition
	write     int64
}

// End ends the request, and closes the session if the request's epoch says so.
func (r *Request) End() {
	if m := r.group.manager; r.epoch == ClosingEpoch {
		m.mu.Lock()
		m.close(r.session)
		m.mu.Unlock()
	}
	r.group.leave()
}

// Acknowledge applies the member's acknowledgements for a partition. They must be in order and must not
// overlap. They may be confirmed only if Acknowledged returns no error for the partition either.
func (r *Request) Acknowledge(ctx context.Context, key metadata.TopicIDPartition, acks []inflight.Ack) error {
	g := r.group
	leader, err := g.manager.options.Replicas.Leader(ctx, key, -1)
	if err != nil {
		return err
	}
	now, rules := time.Now(), rulesOf(r.Settings)
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.partitions[key]
	if p == nil || p.leader != leader || p.records == nil {
		return kafkaerr.New(kerr.InvalidRecordState, "the partition's current leader has delivered nothing to this group")
	}
	if err := p.records.Acknowledge(r.session.key.member, acks, now, rules); err != nil {
		return err
	}
	g.sweepBy(now.Add(rules.LockDuration))
	g.markDirty(p)
	g.acquirable.Raise()
	r.pending = append(r.pending, pendingAck{p, g.nextWrite()})
	return nil
}

// Acknowledged waits until the request's acknowledgements are durable, and returns the error for each
// partition where they are not known to be. Those may still take effect.
func (r *Request) Acknowledged(ctx context.Context) map[metadata.TopicIDPartition]error {
	if len(r.pending) == 0 {
		return r.failed
	}
	ctx, done := waitingForWrite(ctx)
	defer done()
	for _, ack := range r.pending {
		if err := r.group.awaitStored(ctx, ack.partition, ack.write); err != nil {
			if r.failed == nil {
				r.failed = map[metadata.TopicIDPartition]error{}
			}
			r.failed[ack.partition.key] = clientError(err)
		}
	}
	r.pending = nil
	return r.failed
}

// waitingForWrite limits a request's wait for the coordinator, during which the request is not stuck on
// a disk of this broker.
func waitingForWrite(ctx context.Context) (_ context.Context, done func()) {
	parker := notify.ParkerOf(ctx)
	parker.Park()
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	return ctx, func() {
		cancel()
		parker.Unpark()
	}
}

// clientError replaces the reasons for dropping a partition by errors that share consumers know.
func clientError(err error) error {
	switch {
	case errors.Is(err, kerr.FencedStateEpoch), errors.Is(err, kerr.FencedLeaderEpoch):
		return kafkaerr.New(kerr.NotLeaderForPartition, "%v", err)
	case errors.Is(err, kerr.GroupIDNotFound):
		return kafkaerr.New(kerr.UnknownTopicOrPartition, "%v", err)
	}
	return err
}
