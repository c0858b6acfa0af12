package api

import (
	"errors"
	"net"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/metadata"
)

// caller is who makes a request: all that most handlers know of the connection.
type caller struct {
	auth.Caller
	access   *AccessControl
	address  *net.TCPAddr
	listener string
	// clientID is that of the current request.
	clientID string
	request  requestAudit
	commits  commitHistory
	// inTunnel is set for the web console. No ACL applies if unchecked is set too.
	inTunnel, unchecked bool
	throttling          throttleState
	// session is nil unless the caller has logged in with SASL. disconnect closes its connection.
	session    *openSession
	disconnect func()
}

// newCaller returns a caller that has no principal yet.
func (a *AccessControl) newCaller(address *net.TCPAddr) caller {
	return caller{access: a, Caller: auth.Caller{Host: address.AddrPort().Addr().Unmap()}, address: address}
}

func (a *AccessControl) tunnelCaller(principal tunnel.Principal) (caller, error) {
	address, err := netip.ParseAddrPort(principal.Address)
	if err != nil {
		return caller{}, err
	}
	c := a.newCaller(net.TCPAddrFromAddrPort(address))
	c.Principal, c.Groups, c.inTunnel, c.unchecked = principal.Principal, principal.Groups, true, principal.Unchecked
	return c, nil
}

// endpoint returns the address at which the caller reaches a broker. It reports false unless the broker
// is live. One that is in controlled shutdown is hidden too, because some clients keep dialling their
// coordinator for as long as it is listed.
func (c *caller) endpoint(broker *metadata.Broker) (metadata.Endpoint, bool) {
	if broker == nil || broker.State != metadata.Live {
		return metadata.Endpoint{}, false
	}
	if c.inTunnel {
		return tunnel.Endpoint(broker.ID), true
	}
	return broker.Endpoint(c.listener)
}

// warn logs a warning that names the caller, unless there have been too many lately.
func (c *caller) warn(message string, fields ...zap.Field) {
	a := c.access
	if !a.warnLimit.Allow() {
		a.skippedWarnings.Add(1)
		return
	}
	if skipped := a.skippedWarnings.Swap(0); skipped > 0 {
		fields = append(fields, zap.Int64("skipped_warnings", skipped))
	}
	a.logger.Warn(message, append(fields, c.logFields()...)...)
}

// logFields names the caller in a log entry.
func (c *caller) logFields() []zap.Field {
	return []zap.Field{zap.String("principal", c.Principal), zap.Stringer("client", c.address), zap.String("client_id", clip(c.clientID))}
}

// warnIfOverLimit logs err if it says that one of the broker's limits or policies forbids a request, and returns it.
func (c *caller) warnIfOverLimit(err error) error {
	if err != nil && (errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.GroupMaxSizeReached)) {
		c.warn("refusing a request that a limit or a policy forbids", zap.Error(err))
	}
	return err
}

// clip shortens a client's text for the log.
func clip(text string) string { return text[:min(len(text), 500)] }
