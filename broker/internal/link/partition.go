package link

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// maxRetryPause is the longest that a partition waits before it tries its source again.
const maxRetryPause = 2 * time.Second

// partition is a mirror partition, for one leader epoch that this broker leads.
type partition struct {
	topicPartition
	key      metadata.TopicIDPartition
	sourceID metadata.TopicID
	leader   *replication.Leader

	// position belongs to the partition's fetcher.
	position
	// followedStart is the log start offset that the supervisor has last asked for.
	followedStart int64

	// The rest is guarded by runner.mu.

	// fetcher is nil while the partition waits for the locator, which looks at it from retryAt on.
	fetcher *fetcher
	retryAt time.Time
	backoff notify.Backoff
	// problem is why the partition has not been fetched since failingSince, or nil.
	problem      error
	failingSince time.Time
	// report is what the controller has yet to hear. The partition is not fetched meanwhile.
	report *decide.MirrorReport

	// confirmed means that the partition has a fetcher, and that its source is known to continue it.
	confirmed bool
	// sourceStart and sourceEnd are from the last response, or -1.
	sourceStart, sourceEnd int64
	// caughtUp means that the last response left nothing to copy.
	caughtUp bool
	// contactAt and completeAt are read through times.
	contactAt, completeAt time.Time
	// ledSince is when this broker began to lead the partition, or to run the link as it is.
	ledSince time.Time
	// copiedBytes and copiedOffsets give the size of a record.
	copiedBytes, copiedOffsets int64
}

func newPartition(name topicPartition, topic *metadata.Topic, leader *replication.Leader) *partition {
	completeAt := time.UnixMilli(leader.Mirror().CompleteAt)
	return &partition{
		topicPartition: name, key: leader.Key(), sourceID: topic.Mirror.SourceID, leader: leader, backoff: notify.Backoff{Limit: maxRetryPause},
		sourceStart: -1, sourceEnd: -1, contactAt: completeAt, completeAt: completeAt, ledSince: time.Now(),
	}
}

func (p topicPartition) String() string { return fmt.Sprintf("%s-%d", p.topic, p.partition) }

// wantsFetching is called with runner.mu held.
func (p *partition) wantsFetching() bool {
	return p.leader.IsCurrent() && p.leader.Mirror().Copying() && p.report == nil
}

// times returns when the source last answered for the partition, and when the log last had all that the source had,
// or was empty. A fetch session leaves quiet partitions out, so any response counts for them. The caller holds runner.mu.
func (p *partition) times() (contactAt, completeAt time.Time) {
	switch {
	case !p.confirmed:
		return p.contactAt, p.completeAt
	case p.caughtUp:
		return p.fetcher.answeredAt, p.fetcher.answeredAt
	}
	return p.fetcher.answeredAt, p.completeAt
}

// unassign takes the partition from its fetcher, if it has one, and has it tried again soon. problem may be nil.
// The caller holds runner.mu.
func (r *runner) unassign(p *partition, problem error) {
	p.contactAt, p.completeAt = p.times()
	p.fetcher, p.confirmed, p.caughtUp, p.retryAt = nil, false, false, time.Now().Add(p.backoff.Next())
	if problem != nil {
		if p.problem == nil {
			p.failingSince = time.Now()
		}
		p.problem = problem
	}
	notify.Poke(r.locateSoon)
}

// divergence is the error of a partition that must halt.
type divergence string

func (d divergence) Error() string { return string(d) }

func diverged(format string, args ...any) divergence { return divergence(fmt.Sprintf(format, args...)) }

// halt has the controller stop the partition until the operator acts. The caller holds runner.mu.
func (r *runner) halt(p *partition, reason divergence) {
	r.log.Error("halting a mirror partition", zap.Stringer("partition", p.topicPartition), zap.String("reason", string(reason)))
	r.reportSoon(p, decide.MirrorReport{Event: decide.MirrorDiverged, Reason: string(reason)})
}

// reportSoon is called with runner.mu held.
func (r *runner) reportSoon(p *partition, report decide.MirrorReport) {
	p.report = p.newReport(report)
	notify.Poke(r.superviseSoon)
}

func (p *partition) newReport(report decide.MirrorReport) *decide.MirrorReport {
	if report.Key, report.LeaderEpoch = p.key, p.leader.Epoch(); report.At == 0 {
		report.At = time.Now().UnixMilli()
	}
	return &report
}
