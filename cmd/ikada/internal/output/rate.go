package output

import "github.com/ikada-io/ikada/internal/units"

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

// Set takes a number, a size with a unit, or none. It refuses what has two common readings.
func (r *Rate) Set(text string) error {
	rate, err := units.ParseRate(text)
	if err == nil {
		*r = Rate(rate)
	}
	return err
}
