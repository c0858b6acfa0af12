package output

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// Rate is a flag in bytes per second, where 0 is no limit.
type Rate int64

func (r Rate) String() string {
	if r == 0 {
		return "none"
	}
	return Bytes(r).String() + "/s"
}

// Type names the value in a flag's help.
func (*Rate) Type() string { return "rate" }

// Set takes a number, a size with a unit, or none.
func (r *Rate) Set(text string) error {
	text = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "/s")
	if text == "none" || text == "0" {
		*r = 0
		return nil
	}
	rate, err := humanize.ParseBytes(text)
	// The parser drops commas, and would take 1,5MB for ten times as much.
	if err != nil || rate == 0 || rate > math.MaxInt64 || strings.Contains(text, ",") {
		return errors.New("it must be bytes per second, such as 50000000, 50MB or 1.5GiB, or none")
	}
	*r = Rate(rate)
	return nil
}
