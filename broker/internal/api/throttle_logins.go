package api

import (
	"context"
	"errors"
	"time"

	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
)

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
