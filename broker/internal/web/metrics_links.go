package web

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/ikada-io/ikada/broker/internal/link"
	"github.com/ikada-io/ikada/internal/admin"
)

// Every state has a series, so that a rule sees a 0 and not a gap.
var (
	linkStates     = []string{admin.LinkActive, admin.LinkPaused, admin.LinkEnded}
	readOnlyStates = []string{admin.MirrorCopying, admin.MirrorWaiting, admin.MirrorPaused, admin.MirrorHalted, admin.MirrorStopping, admin.MirrorReversing}
)

// collectLinks covers the mirror partitions that this broker leads, so each is reported once in a cluster.
func (s *handler) collectLinks(out series) {
	for _, summary := range s.Links.Summaries() {
		for _, state := range linkStates {
			out.gauge("link_state", "1 for the state that a link is in.", one(state == summary.State), "link", summary.Link, "state", state)
		}
		for _, state := range readOnlyStates {
			out.gauge("link_partitions", "Read-only partitions of a link that this broker leads.", int64(summary.Partitions[state]), "link", summary.Link, "state", state)
		}
		out.counter("link_copied_bytes", "Bytes that this broker has copied from a link's source, as stored.", summary.CopiedBytes, "link", summary.Link)
		out.gauge("link_problems", "Problems of a link on this broker that have lasted, or that need the operator.", int64(len(summary.Problems)), "link", summary.Link)
		out.addLinkLag(summary)
	}
}

// addLinkLag gives an unknown lag no series, since any number would be taken for the truth.
func (s series) addLinkLag(summary link.Summary) {
	var unknown int64
	for topic, lag := range summary.Lag {
		labels := []string{"link", summary.Link, "topic", topic}
		s.add(prometheus.GaugeValue, "link_lag_seconds", "Longest time for which a mirror partition has not been known to have everything.", lag.Seconds, labels)
		if unknown += int64(lag.Unknown); lag.Unknown > 0 {
			continue
		}
		s.gauge("link_lag_records", "Offsets that the source has and its mirror lacks.", lag.Records, labels...)
		if lag.HasBytes() {
			s.gauge("link_lag_bytes", "Estimated size of those records.", lag.Bytes, labels...)
		}
	}
	s.gauge("link_lag_unknown_partitions", "Mirror partitions whose source has not been seen lately.", unknown, "link", summary.Link)
}
