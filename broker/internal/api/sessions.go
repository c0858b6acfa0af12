package api

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/notify"
)

// This file ends the connections whose password or token is no longer valid. Each request checks that for
// itself, and EndSessions finds the connections that are idle or waiting.

// sessionCheckInterval is how often EndSessions looks at every session.
const sessionCheckInterval = time.Second

// openSession is the login of one connection, or of one HTTP request.
type openSession struct {
	auth.Session
	// owner is the caller as it was at the login.
	owner caller
	// sparedUntil, in Unix milliseconds, keeps EndSessions from closing the connection. See caller.spareSession.
	sparedUntil atomic.Int64
}

// beginSession replaces the caller's session.
func (c *caller) beginSession(session auth.Session) {
	c.endSession()
	c.session = &openSession{Session: session, owner: *c}
	if c.disconnect != nil {
		c.access.sessions.Store(c.session, nil)
	}
}

// endSession forgets the caller's session, if it has one.
func (c *caller) endSession() {
	if c.session != nil {
		c.access.sessions.Delete(c.session)
		c.session = nil
	}
}

// checkSession fails once the caller's password or token is no longer valid.
func (c *caller) checkSession() error {
	if c.session == nil {
		return nil
	}
	if err := c.session.Check(c.access.image(), time.Now()); err != nil {
		return fmt.Errorf("the login of %s has ended: %w", clip(c.Principal), err)
	}
	return nil
}

// checkBeforeReply fails if the connection must be closed without the response to a request. A fetch may have
// waited past the end of its session, and must not deliver what was written since.
func (c *connection) checkBeforeReply(key kmsg.Key) error {
	if key == kmsg.Fetch || key == kmsg.ShareFetch {
		return c.checkSession()
	}
	return c.sasl.undecided
}

// spareSession keeps the connection open until done is called, and long enough after that to send a response.
// Users who change their own password would otherwise never learn that it worked. No further request is served.
func (c *caller) spareSession() (done func()) {
	session := c.session
	if session == nil {
		return func() {}
	}
	session.sparedUntil.Store(time.Now().Add(time.Hour).UnixMilli())
	return func() { session.sparedUntil.Store(time.Now().Add(sessionCheckInterval).UnixMilli()) }
}

// EndSessions closes each connection soon after its session has ended, until ctx ends.
func (a *AccessControl) EndSessions(ctx context.Context) {
	for notify.Sleep(ctx, sessionCheckInterval, nil) {
		for key := range a.sessions.Range {
			// The image is read for each session, so that it is never older than the session's login.
			session, now := key.(*openSession), time.Now()
			cause := session.Check(a.image(), now)
			if cause == nil || now.UnixMilli() < session.sparedUntil.Load() {
				continue
			}
			a.sessions.Delete(session)
			session.owner.disconnect()
			if errors.Is(cause, auth.ErrTokenExpired) { // Most clients let the session of an idle connection lapse.
				a.logger.Debug("closing a client's connection", append(session.owner.logFields(), zap.Error(cause))...)
			} else {
				session.owner.warn("closing a client's connection", zap.Error(cause))
			}
		}
	}
}
