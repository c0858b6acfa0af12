package api

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/metadata"
)

// maxConnectionDelay is the longest that a new connection waits for its turn (KIP-612).
const maxConnectionDelay = time.Second

// connectionPacer implements wire.Pacer. An address is held to its connection_creation_rate if it has one, and
// otherwise to the built-in limit on reconnects, which delays connections but refuses none.
type connectionPacer struct {
	image func() *metadata.Image
	// buckets is apart from the clients' quotas, so that a flood from many addresses takes none of their buckets.
	buckets *quota.Manager
	metrics *metrics.Registry
}

// Pacer returns the limits on the rate of new connections.
func (s *Service) Pacer() wire.Pacer { return s.pacer }

func (p *connectionPacer) Admit(address netip.Addr) (time.Duration, error) {
	limit, charge := quota.FindForAddress(p.image(), address), 1
	if limit.Rate == 0 {
		limit, charge = quota.ForReconnects(address), 0
	}
	wait, admitted := p.buckets.Admit(limit, charge, maxConnectionDelay, time.Now())
	if wait = min(wait, maxConnectionDelay); wait > 0 {
		p.metrics.Throttled(limit.Kind(), wait)
	}
	if !admitted {
		return wait, fmt.Errorf("its address opens more than %v connections a second (connection_creation_rate)", limit.Rate)
	}
	return wait, nil
}

func (p *connectionPacer) Ended(address netip.Addr, served time.Duration) {
	if served < quota.BriefConnection && hasBuiltInLimits(p.image()) {
		p.buckets.Record(quota.ForReconnects(address), 1, time.Now())
	}
}
