package api

import (
	"iter"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/broker/internal/auditlog"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/oauth"
	"github.com/ikada-io/ikada/broker/internal/quota"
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

// TokenVerifiers yields the entries of AccessOptions.Tokens.
func (a *AccessControl) TokenVerifiers() iter.Seq2[string, *oauth.Verifier] {
	return maps.All(a.tokens)
}
