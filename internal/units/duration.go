package units

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// durationUnits is in descending order, in milliseconds. The first name of each is the one that is written.
var durationUnits = []struct {
	names  []string
	millis int64
}{
	{[]string{"w", "week", "weeks"}, 7 * day},
	{[]string{"d", "day", "days"}, day},
	{[]string{"h", "hr", "hrs", "hour", "hours"}, hour},
	{[]string{"min", "mins", "minute", "minutes"}, minute},
	{[]string{"s", "sec", "secs", "second", "seconds"}, second},
	{[]string{"ms", "millisecond", "milliseconds"}, 1},
}

// durationPart matches the first number and unit of a duration.
var durationPart = regexp.MustCompile(`^(\d{1,30})(?:\.(\d{1,30}))? *([a-z]+) *`)

var errNoDuration = errors.New("it must be a duration, such as 7 d, 1 h 30 min, 45 s or 500 ms")

// ParseMillis returns the milliseconds of a duration such as "7 d" or "1h 30min", whose units must descend.
func ParseMillis(text string) (int64, error) {
	rest, total, allowed := strings.ToLower(strings.TrimSpace(text)), new(big.Int), durationUnits
	for {
		parts := durationPart.FindStringSubmatch(rest)
		if parts == nil {
			return 0, errNoDuration
		}
		whole, fraction, name := parts[1], parts[2], parts[3]
		switch name {
		case "m":
			return 0, errors.New("m may mean minutes or months; write min, or give days")
		case "mo", "month", "months", "y", "yr", "year", "years":
			return 0, errors.New("months and years differ in length; give days, such as 30 d or 365 d")
		}
		for len(allowed) > 0 && !slices.Contains(allowed[0].names, name) {
			allowed = allowed[1:]
		}
		if len(allowed) == 0 || fraction != "" && allowed[0].millis == 1 {
			return 0, errNoDuration
		}
		if err := CheckPoint(whole, fraction, name); err != nil {
			return 0, err
		}
		if !total.Add(total, multiply(whole, fraction, allowed[0].millis)).IsInt64() {
			return 0, errors.New("the duration is too long")
		}
		if rest, allowed = rest[len(parts[0]):], allowed[1:]; rest == "" {
			return total.Int64(), nil
		}
	}
}

// FormatMillis writes milliseconds that are not negative in days and the units below.
func FormatMillis(millis int64) string {
	var parts []string
	for _, u := range durationUnits[1:] {
		if millis >= u.millis || u.millis == 1 && parts == nil {
			parts, millis = append(parts, fmt.Sprintf("%d %s", millis/u.millis, u.names[0])), millis%u.millis
		}
	}
	return strings.Join(parts, " ")
}
