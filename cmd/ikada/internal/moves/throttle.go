package moves

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// throttle is a flag in bytes per second, where 0 is no limit.
type throttle int64

const defaultThrottle throttle = 50 << 20

func (t throttle) String() string {
	if t == 0 {
		return "none"
	}
	return output.Bytes(t).String() + "/s"
}

func (*throttle) Type() string { return "rate" }

func (t *throttle) Set(text string) error {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s")
	if text == "none" || text == "0" {
		*t = 0
		return nil
	}
	rate, err := humanize.ParseBytes(text)
	// The parser drops commas, and would take 1,5MB for ten times as much.
	if err != nil || rate == 0 || rate > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("it must be bytes per second, such as 50000000, 50MB or 1.5GiB, or none")
	}
	*t = throttle(rate)
	return nil
}
