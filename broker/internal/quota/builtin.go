package quota

import (
	"net/netip"
	"runtime"
	"time"

	"github.com/ikada-io/ikada/internal/connlimit"
)

// The built-in limits leave a well-behaved client alone, however busy it is. Those that misbehave in the same
// way share one small quota bucket, so that one of them hardly notices it and a thousand cost little more than one.
const (
	builtInBurst   = 10 * time.Second
	maxBuiltInWait = time.Second

	// lookupPercent is the share of each core that the connections in a metadata loop get together.
	lookupPercent = 1
	// expansionRate is the bytes per second and core that highly compressed requests decompress to together.
	expansionRate = 32 << 20
	// reconnectRate is the connections per second that one address may close within BriefConnection.
	reconnectRate = 100

	// BriefConnection is the age below which a connection that ends counts towards the limit on reconnects.
	BriefConnection = time.Second
)

// ForLookups returns the limit that the connections in a metadata loop share.
func ForLookups() Limit {
	return Limit{Rate: lookupPercent * onePercent * float64(runtime.GOMAXPROCS(0)), bucket: bucketID{kind: Lookup}}
}

// ForExpansion returns the limit that highly compressed requests share.
func ForExpansion() Limit {
	return Limit{Rate: expansionRate * float64(runtime.GOMAXPROCS(0)), bucket: bucketID{kind: Expansion}}
}

// ForReconnects returns the limit on the brief connections of an address.
func ForReconnects(address netip.Addr) Limit {
	return Limit{Rate: reconnectRate, bucket: bucketID{kind: Reconnect, address: connlimit.Origin(address)}}
}

const (
	// lookupInterval is the pause that clients leave between retries by default (retry.backoff.ms).
	lookupInterval = 100 * time.Millisecond
	// freeLookups is how many requests a connection may send without such pauses.
	freeLookups = 100
)

// LoopDetector notices that one connection asks for metadata again and again without a pause. The zero value
// is ready to use.
type LoopDetector struct {
	// skipped is the length of the pauses that the client has left out.
	skipped time.Duration
	// freeAt is when the client could first have sent its next request.
	freeAt time.Time
}

// Begin counts a request, and reports whether the connection is in a loop.
func (d *LoopDetector) Begin(now time.Time) bool {
	const tolerated = freeLookups * lookupInterval
	d.skipped = min(max(d.skipped-max(now.Sub(d.freeAt), 0), 0), tolerated) + lookupInterval
	return d.skipped > tolerated
}

// End notes when the request and its throttle time end. A wait that the broker imposes is no pause of the client's.
func (d *LoopDetector) End(at time.Time) { d.freeAt = at }
