package settings

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/units"
)

// The units of settings, which Kafka's names end in.
const (
	millis = "ms"
	bytes  = "bytes"
)

func unitOf(name string) string {
	if unit := name[strings.LastIndex(name, ".")+1:]; unit == millis || unit == bytes {
		return unit
	}
	return ""
}

// special is a number that has a meaning of its own for a setting. The first of its words is the one that is shown.
type special struct {
	value int64
	words []string
}

var (
	forever   = special{-1, []string{"forever", "unlimited"}}
	anySize   = special{-1, []string{"unlimited", "forever"}}
	unlimited = special{math.MaxInt64, []string{"unlimited", "forever"}}
)

// specials is by a topic's name for the setting.
var specials = map[string][]special{
	"retention.ms":                    {forever},
	"retention.bytes":                 {anySize},
	"local.retention.ms":              {forever, {-2, []string{"as retention.ms"}}},
	"local.retention.bytes":           {anySize, {-2, []string{"as retention.bytes"}}},
	"delete.retention.ms":             {{math.MaxInt64, forever.words}},
	"max.compaction.lag.ms":           {unlimited},
	"flush.ms":                        {unlimited},
	"flush.messages":                  {unlimited},
	"message.timestamp.before.max.ms": {unlimited},
	"message.timestamp.after.max.ms":  {unlimited},
}

// specialsOf also knows the brokers' names that only add a prefix to a topic's.
func specialsOf(name string) []special {
	return specials[strings.TrimPrefix(strings.TrimPrefix(name, "log."), "cleaner.")]
}

var wholeNumber = regexp.MustCompile(`^[+-]?\d+$`)

// Exact turns a value in human units, such as "7 d", "1 GiB" or "forever", into the number that Kafka's protocol takes.
// A whole number is already in the setting's own unit. Other settings' values are left for the broker to check.
func Exact(name, text string) (string, error) {
	trimmed, advice := strings.TrimSpace(text), ""
	for _, s := range specialsOf(name) {
		if slices.Contains(s.words, strings.ToLower(trimmed)) {
			return strconv.FormatInt(s.value, 10), nil
		}
		advice += "; it may also be " + strconv.Quote(s.words[0])
	}
	parse := map[string]func(string) (int64, error){millis: units.ParseMillis, bytes: units.ParseSize}[unitOf(name)]
	if parse == nil || wholeNumber.MatchString(trimmed) {
		return text, nil
	}
	value, err := parse(trimmed)
	if err != nil {
		return "", operations.Invalid("%.300s cannot be %.100q: %s%s", name, text, err, advice)
	}
	return strconv.FormatInt(value, 10), nil
}

// Human writes a value in human units, from which Exact gets the same value back.
func Human(name, exact string) string {
	value, err := strconv.ParseInt(exact, 10, 64)
	if err != nil {
		return exact
	}
	for _, s := range specialsOf(name) {
		if s.value == value {
			return s.words[0]
		}
	}
	switch unit := unitOf(name); {
	case value >= 0 && unit == millis:
		return units.FormatMillis(value)
	case value >= 0 && unit == bytes:
		return units.FormatSize(value)
	}
	return exact
}
