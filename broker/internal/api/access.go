package api

import (
	"errors"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/oauth"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/metadata"
)

// AccessOptions configure an AccessControl.
type AccessOptions struct {
	// Image returns the metadata whose users and ACLs are in force.
	Image func() *metadata.Image
	// Settings returns the broker's current settings.
	Settings func() *config.Settings
	// Authorizer is nil if ACLs are off.
	Authorizer *auth.Authorizer
	Logger     *zap.Logger
	// Metrics may be nil.
	Metrics *metrics.Registry
	// Audit records the refusals and changes, as those of the broker Self. Without it, refusals are only logged.
	Audit *auditlog.Recorder
	Self  int32
	// Tokens has an entry for each listener that offers OAUTHBEARER, and one for config.HTTPListener if it takes tokens.
	Tokens map[string]*oauth.Verifier
}

// AccessControl authenticates and authorizes clients, and logs those that it refuses. Package auth
// makes the decisions. It is safe for concurrent use.
type AccessControl struct {
	image      func() *metadata.Image
	settings   func() *config.Settings
	authorizer *auth.Authorizer
	logger     *zap.Logger
	metrics    *metrics.Registry
	logins     *quota.LoginGuard
	tokens     map[string]*oauth.Verifier
	audit      *auditlog.Recorder
	self       int32
	// sessions has each *openSession as a key.
	sessions sync.Map

	// passwordChecks has a token for each PLAIN password that is being hashed. It keeps half of the cores
	// for clients that have logged in, however many others send passwords.
	passwordChecks chan struct{}
	// warnLimit keeps refused clients from flooding the log, and skippedWarnings counts what it drops.
	warnLimit       *rate.Limiter
	skippedWarnings atomic.Int64
}

// NewAccessControl needs only metadata, and so can serve a broker that is starting or stopping.
func NewAccessControl(o AccessOptions) *AccessControl {
	if o.Audit == nil {
		o.Audit = auditlog.NewRecorder(o.Logger, env.SeededRand(0), false)
	}
	return &AccessControl{
		metrics: o.Metrics, logins: quota.NewLoginGuard(),
		audit: o.Audit, self: o.Self,
		image: o.Image, settings: o.Settings, authorizer: o.Authorizer, logger: o.Logger, tokens: o.Tokens,
		passwordChecks: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2)), warnLimit: rate.NewLimiter(20, 1000),
	}
}

// AuthorizeOnCluster checks that a user of the HTTP port may perform an operation on the cluster, and
// records a denial of the action.
func (a *AccessControl) AuthorizeOnCluster(principal tunnel.Principal, operation kmsg.ACLOperation, action string) error {
	c, err := a.tunnelCaller(principal)
	if err != nil {
		return err
	}
	c.request.operation = admin.Operation(action)
	return c.authorize(operation, auth.Cluster)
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

// warnIfOverLimit logs err if it says that a request exceeded one of the broker's limits, and returns it.
func (c *caller) warnIfOverLimit(err error) error {
	if err != nil && (errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.GroupMaxSizeReached)) {
		c.warn("refusing a request that is past a limit", zap.Error(err))
	}
	return err
}

// clip shortens a client's text for the log.
func clip(text string) string { return text[:min(len(text), 500)] }
