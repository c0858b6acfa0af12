package link

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// The supervisor does what a runner's partitions need of their own cluster. It never waits for the source, so that
// a failover acts at once.

const (
	// superviseInterval is the pause between two looks at the partitions, and stoppingInterval that while any is stopping.
	superviseInterval = 250 * time.Millisecond
	stoppingInterval  = 25 * time.Millisecond
	reportTimeout     = 5 * time.Second
	// minCompleteInterval keeps a short delete.retention.ms from flooding the metadata log.
	minCompleteInterval = time.Minute
	// recordedLag is how far a partition falls behind before the metadata says since when.
	recordedLag = 5 * time.Second
)

func (r *runner) keepSupervising() {
	for pause := time.Duration(0); notify.Sleep(r.ctx, pause, r.superviseSoon); {
		if r.leadersChanged.Swap(false) {
			r.adoptLeaders()
		}
		var reports []decide.MirrorReport
		pause = superviseInterval
		partitions := r.currentPartitions()
		for _, p := range partitions {
			if state := p.leader.Mirror().State; state == metadata.MirrorStopping || state == metadata.MirrorStopped {
				pause = stoppingInterval
			}
			if report := r.supervise(p); report != nil {
				reports = append(reports, *report)
			}
		}
		for chunk := range slices.Chunk(reports, decide.StepPartitions) {
			r.sendReports(chunk)
		}
		notify.Sleep(r.ctx, stoppingInterval/5, nil) // Many partitions that change leaders together then share one look.
	}
}

// adoptLeaders adds the link's partitions that this broker has begun to lead.
func (r *runner) adoptLeaders() {
	leaders := r.service.mirrorLeaders()
	image := r.image()
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, leader := range leaders {
		topic, known := image.Topic(leader.Key().Topic), r.partitions[name]
		if topic != nil && topic.Mirror != nil && topic.Mirror.Link == r.link.Name && (known == nil || known.leader != leader) {
			r.dropFromFetcher(known)
			p := newPartition(name, topic, leader)
			if at, known := r.service.completeAt.LoadAndDelete(leader); known {
				p.contactAt, p.completeAt = at.(time.Time), at.(time.Time)
			}
			r.partitions[name] = p
		}
	}
	notify.Poke(r.locateSoon)
}

// currentPartitions forgets the partitions that this broker no longer leads as mirrors, and returns the others.
func (r *runner) currentPartitions() []*partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, p := range r.partitions {
		if !p.wantsFetching() {
			r.dropFromFetcher(p)
		}
		if !p.leader.IsCurrent() || !p.leader.Mirror().ReadOnly() {
			delete(r.partitions, name)
		}
	}
	return slices.Collect(maps.Values(r.partitions))
}

// dropFromFetcher has a partition's fetcher let go of it before the next fetch. The caller holds mu.
func (r *runner) dropFromFetcher(p *partition) {
	if p != nil && p.fetcher != nil {
		p.fetcher.hasUnwanted = true
	}
}

// supervise takes a partition a step further, and returns what the controller must hear of it, or nil.
func (r *runner) supervise(p *partition) *decide.MirrorReport {
	switch state := p.leader.Mirror(); state.State {
	case metadata.MirrorCopying:
		return r.superviseCopying(p, state)
	case metadata.MirrorStopping:
		if seen, end, committed := p.leader.MirrorEnd(); seen == state && committed {
			report := decide.MirrorReport{Event: decide.MirrorStoppedAt, Offset: end, StableOffset: end}
			for _, producer := range p.leader.OpenTransactions() {
				report.OpenTransactions, report.StableOffset = report.OpenTransactions+1, min(report.StableOffset, producer.CurrentTxnFirstOffset)
			}
			return p.newReport(report)
		}
	case metadata.MirrorStopped:
		if p.leader.Partition().IsOnHungDisk() || p.leader.AbortMirrored() != nil {
			return nil // The partition cannot take writes now, and would be of no use to clients either.
		}
		if seen, end, committed := p.leader.MirrorEnd(); seen == state && committed {
			return p.newReport(decide.MirrorReport{Event: decide.MirrorAborted, Offset: end})
		}
	}
	return nil
}

func (r *runner) superviseCopying(p *partition, state *metadata.PartitionMirror) *decide.MirrorReport {
	r.mu.Lock()
	report, start := p.report, p.sourceStart
	_, completeAt := p.times()
	r.mu.Unlock()
	if start > p.followedStart {
		if followed, err := p.leader.FollowLogStart(start); err == nil {
			p.followedStart = followed
		}
	}
	interval := max(tombstoneLifetime(p.leader)/4, minCompleteInterval)
	// A partition that has fallen behind records since when, so that its lag is right under a later leader too.
	unrecorded := completeAt.Sub(time.UnixMilli(state.CompleteAt))
	if report == nil && (p.leader.Settings().Compact && unrecorded > interval || time.Since(completeAt) > recordedLag && unrecorded > time.Second) {
		return p.newReport(decide.MirrorReport{Event: decide.MirrorComplete, At: completeAt.UnixMilli()})
	}
	return report
}

func (r *runner) sendReports(reports []decide.MirrorReport) {
	ctx, cancel := context.WithTimeout(r.ctx, reportTimeout)
	defer cancel()
	self := r.service.Self
	if err := r.service.Controller.ReportMirrors(ctx, self.ID, self.Epoch, reports); err != nil {
		if notify.Sleep(r.ctx, superviseInterval, nil) {
			r.log.Warn("cannot report on mirror partitions for now", zap.Error(err))
		}
		return
	}
	image := r.image()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, report := range reports {
		if topic := image.Topic(report.Key.Topic); topic != nil {
			// If the partition is fetched again before its leader has applied the outcome, the same is found again.
			if p := r.partitions[topicPartition{topic.Name, report.Key.Partition}]; p != nil && p.report != nil && *p.report == report {
				p.report, p.retryAt = nil, time.Now().Add(superviseInterval)
			}
		}
	}
}
