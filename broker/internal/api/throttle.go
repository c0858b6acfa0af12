package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/metrics"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// requestOverhead is the time that every request is charged for being read and answered, which no handler sees.
const requestOverhead = 20 * time.Microsecond

// throttleState is what a connection keeps for its quotas. The zero value, which a broker's own requests have, knows no limit.
type throttleState struct {
	quotas  *quota.Manager
	metrics *metrics.Registry
	// wait is how long the connection must not be read after the current request.
	wait time.Duration

	// limit is that on the current request's time. watch measures that time, and is nil if there is no limit.
	limit quota.Limit
	watch *notify.Stopwatch
	loop  quota.LoopDetector
}

// hasBuiltInLimits reports whether the limits that need no quota are in force.
func hasBuiltInLimits(image *metadata.Image) bool {
	return image.Cluster().Level >= version.LevelMoreQuotas
}

// isLookup reports whether a request only asks for metadata, so that repeating it at once is of no use.
func isLookup(key kmsg.Key) bool {
	return key == kmsg.Metadata || key == kmsg.ApiVersions || key == kmsg.FindCoordinator || key == kmsg.DescribeCluster || key == kmsg.DescribeTopicPartitions
}

// quotaLimit returns the client quota that applies to the current request.
func (c *caller) quotaLimit(image *metadata.Image, kind quota.Kind) quota.Limit {
	if c.throttling.quotas == nil || image.QuotaCount() == 0 {
		return quota.Limit{}
	}
	return quota.Find(image, kind, auth.UserOf(c.Principal), c.clientID)
}

// throttle stops reading the connection for a time after the current request. It returns the longest such
// time of that request, for the response (KIP-219).
func (c *caller) throttle(kind quota.Kind, wait time.Duration) (millis int32) {
	t := &c.throttling
	if wait > 0 {
		t.wait = max(t.wait, wait)
		t.metrics.Throttled(kind, wait)
	}
	return int32(t.wait.Milliseconds())
}

// startTiming begins to measure a request if its time is limited, and returns the context for its handler. A
// request quota takes the place of the built-in limit on metadata loops. Logging in is charged to nobody.
func (c *connection) startTiming(ctx context.Context, key kmsg.Key) context.Context {
	t, image := &c.throttling, c.access.image()
	t.limit, t.watch = quota.Limit{}, nil
	if c.sasl.state == wire.Authenticated && key != kmsg.SASLHandshake {
		t.limit = c.quotaLimit(image, quota.Request)
	}
	if t.limit.Rate == 0 && isLookup(key) && t.quotas != nil && hasBuiltInLimits(image) && t.loop.Begin(time.Now()) {
		t.limit = quota.ForLookups()
	}
	if t.limit.Rate > 0 {
		ctx, t.watch = notify.WithStopwatch(ctx)
	}
	return ctx
}

// chargeTime charges the time that the request has taken so far, and returns the throttle time for its response.
func (c *caller) chargeTime() (throttleMillis int32) {
	t := &c.throttling
	if t.watch == nil {
		return int32(t.wait.Milliseconds())
	}
	return c.throttle(t.limit.Kind(), t.quotas.Record(t.limit, int(t.watch.Lap()+requestOverhead), time.Now()))
}

// stopTiming charges the time since chargeTime, in which the response was encoded. The next request waits for that.
func (c *caller) stopTiming(key kmsg.Key) {
	t := &c.throttling
	if t.watch != nil {
		t.quotas.Record(t.limit, int(t.watch.Lap()), time.Now())
	}
	if isLookup(key) {
		t.loop.End(time.Now().Add(t.wait))
	}
}
