package api

import (
	"time"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/quota"
)

// limit is the quota of the request being answered. The console has none.
func (s *session) limit(direction quota.Direction) quota.Limit {
	if s.visiting {
		return quota.Limit{}
	}
	return quota.Find(s.Node.Image(), direction, auth.UserOf(s.caller.Principal), s.clientID)
}

// throttle returns the wait for the response. A client that ignores it is not read meanwhile.
func (s *session) throttle(direction quota.Direction, wait time.Duration) (millis int32) {
	if wait > 0 {
		s.mute = wait
		s.meter.Throttled(direction, wait)
	}
	return int32(wait.Milliseconds())
}

func (s *session) TakeMute() (mute time.Duration) {
	mute, s.mute = s.mute, 0
	return mute
}
