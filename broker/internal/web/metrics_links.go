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
	for _, share := range s.Links.Shares() {
		for _, state := range linkStates {
			out.gauge("link_state", "1 for the state that a link is in.", one(state == share.State), "link", share.Link, "state", state)
		}
		for _, state := range readOnlyStates {
			out.gauge("link_partitions", "Read-only partitions of a link that this broker leads.", int64(share.Partitions[state]), "link", share.Link, "state", state)
		}
		out.counter("link_copied_bytes", "Bytes that this broker has copied from a link's source, as stored.", share.CopiedBytes, "link", share.Link)
		out.gauge("link_problems", "Problems of a link on this broker that have lasted, or that need the operator.", int64(len(share.Problems)), "link", share.Link)
		out.addLinkLag(share)
	}
}

// addLinkLag gives an unknown lag no series, since any number would be taken for the truth.
func (s series) addLinkLag(share link.Share) {
	var unknown int64
	for topic, lag := range share.Lag {
		labels := []string{"link", share.Link, "topic", topic}
		s.add(prometheus.GaugeValue, "link_lag_seconds", "Longest time for which a mirror partition has not been known to have everything.", lag.Seconds, labels)
		if unknown += int64(lag.Unknown); lag.Unknown > 0 {
			continue
		}
		s.gauge("link_lag_records", "Offsets that the source has and its mirror lacks.", lag.Records, labels...)
		if lag.HasBytes() {
			s.gauge("link_lag_bytes", "Estimated size of those records.", lag.Bytes, labels...)
		}
	}
	s.gauge("link_lag_unknown_partitions", "Mirror partitions whose source has not been seen lately.", unknown, "link", share.Link)
}
