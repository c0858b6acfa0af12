package api

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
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

var errLoginInterrupted = errors.New("the login ended while its outcome was delayed (cluster.login.max.delay.ms)")

// delayLogin withholds the outcome of a login, which is failure or nil, if its address has failed too often.
// It returns that outcome, unless the wait is cut short, since a guesser could otherwise have it sooner.
func (c *connection) delayLogin(ctx context.Context, user string, failure error) error {
	a := c.access
	if failure == nil && c.sasl.loggedIn || c.sasl.undecided != nil || !hasBuiltInLimits(a.image()) {
		return failure
	}
	wait := a.logins.Record(c.Host, user, failure == nil, time.Now())
	if wait = min(wait, config.LoginMaxDelay.Get(a.settings()), config.LoginTimeout.Get(a.settings())/2); wait > 0 {
		if c.credentialsChecked != nil {
			c.credentialsChecked()
		}
		a.metrics.Throttled(quota.Login, wait)
		if !notify.Sleep(ctx, wait, nil) {
			c.sasl.undecided = errLoginInterrupted // Clients would take an answer for a wrong password, and give up.
			return errLoginInterrupted
		}
	}
	if failure == nil {
		a.logins.Trust(c.Host, user)
	}
	return failure
}
