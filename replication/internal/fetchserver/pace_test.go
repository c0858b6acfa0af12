package fetchserver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAResponseIsLimitedByTheLinksRateAndNotByItsLatency(t *testing.T) {
	const responseMaxBytes = 10 << 20
	for name, link := range map[string]struct {
		bytesPerSecond int
		latency        time.Duration
		roundBytes     int
	}{
		"fast":             {1e9, 100 * time.Microsecond, responseMaxBytes},
		"fast and distant": {1e8, 600 * time.Millisecond, responseMaxBytes},
		"slow":             {1e6, time.Millisecond, 250_000},
		"very slow":        {1e4, time.Millisecond, minRoundBytes},
	} {
		p, now := newPace(responseMaxBytes), time.Unix(1, 0)
		for range 8 {
			size := p.roundBytes
			if p.needsEmptyResponse {
				size = 4
			}
			p.onResponse(size, now)
			now = now.Add(link.latency + time.Duration(size)*time.Second/time.Duration(link.bytesPerSecond))
			p.onFetch(now)
		}
		require.InEpsilon(t, link.roundBytes, p.roundBytes, 0.01, name)
	}
}
