package output

import (
	"errors"
	"fmt"
	"math"
	"regexp"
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

// rateForm is a number, an optional fraction and an optional unit.
var rateForm = regexp.MustCompile(`^(\d+)(?:\.(\d+))? *([A-Za-z]*)$`)

var errNoRate = errors.New("it must be bytes per second, such as 50000000, 50MB or 1.5GiB, or none")

// Set takes a number, a size with a unit, or none. It refuses what has two common readings.
func (r *Rate) Set(text string) error {
	text = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(text), "/s"), "/S")
	if strings.EqualFold(text, "none") || text == "0" {
		*r = 0
		return nil
	}
	parts := rateForm.FindStringSubmatch(text)
	if parts == nil {
		return errNoRate
	}
	whole, fraction, unit := parts[1], parts[2], parts[3]
	switch {
	case strings.Contains(unit, "b"):
		return fmt.Errorf("%s may mean bits; give bytes with a capital B, of which 12.5MB is 100 megabits", unit)
	case len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0':
		return fmt.Errorf("the point may separate thousands or decimals; write %s%s%s, or use a smaller unit", whole, fraction, unit)
	case fraction != "" && (unit == "" || unit == "B"):
		return errors.New("a number of bytes has no fraction; add a unit, as in 1.5MB")
	}
	rate, err := humanize.ParseBytes(text)
	if err != nil || rate == 0 || rate > math.MaxInt64 {
		return errNoRate
	}
	*r = Rate(rate)
	return nil
}
