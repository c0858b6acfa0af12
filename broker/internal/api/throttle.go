package api

import (
	"time"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/quota"
)

// limit is the quota of the request being answered. The console has none.
func (s *connection) limit(direction quota.Direction) quota.Limit {
	if s.console {
		return quota.Limit{}
	}
	return quota.Find(s.Node.Image(), direction, auth.UserOf(s.caller.Principal), s.clientID)
}

// throttle returns the wait for the response. A client that ignores it is not read meanwhile.
func (s *connection) throttle(direction quota.Direction, wait time.Duration) (millis int32) {
	if wait > 0 {
		s.throttleTime = wait
		s.meter.Throttled(direction, wait)
	}
	return int32(wait.Milliseconds())
}

func (s *connection) TakeThrottle() (mute time.Duration) {
	mute, s.throttleTime = s.throttleTime, 0
	return mute
}
