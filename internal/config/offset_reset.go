package config

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// OffsetReset says where a share group starts in a partition that it has not read before.
type OffsetReset struct {
	Strategy ResetStrategy
	// Duration is how far back ResetByDuration goes.
	Duration time.Duration
}

// ResetStrategy is a value of share.auto.offset.reset.
type ResetStrategy int

const (
	// ResetLatest starts at the end of the partition.
	ResetLatest ResetStrategy = iota
	// ResetEarliest starts at its first record.
	ResetEarliest
	// ResetByDuration starts at the first record that is no older than a duration (KIP-1106).
	ResetByDuration
)

var offsetReset = kind[OffsetReset]{kmsg.ConfigTypeString, "latest, earliest, or by_duration: and an ISO 8601 duration such as P1DT12H",
	func(text string) (OffsetReset, string, bool) {
		switch lower := strings.ToLower(text); lower {
		case "latest":
			return OffsetReset{Strategy: ResetLatest}, lower, true
		case "earliest":
			return OffsetReset{Strategy: ResetEarliest}, lower, true
		}
		iso, found := strings.CutPrefix(text, "by_duration:")
		back, ok := parseISODuration(iso)
		return OffsetReset{ResetByDuration, back}, text, found && ok
	}}

// isoDuration matches the part of ISO 8601 that Java's Duration reads: days, hours, minutes and seconds, each
// with an optional sign.
var isoDuration = regexp.MustCompile(`^([+-]?)P(?:([+-]?\d+)D)?(?:T(?:([+-]?\d+)H)?(?:([+-]?\d+)M)?(?:([+-]?\d+(?:[.,]\d{0,9})?)S)?)?$`)

// parseISODuration refuses a negative duration, and rounds any other to milliseconds.
func parseISODuration(text string) (time.Duration, bool) {
	text = strings.ToUpper(text)
	parts := isoDuration.FindStringSubmatch(text)
	if parts == nil || strings.HasSuffix(text, "P") || strings.HasSuffix(text, "T") {
		return 0, false
	}
	var seconds float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.ParseFloat(strings.Replace(parts[2+i], ",", ".", 1), 64) // A missing part gives 0.
		seconds += count * unit.Seconds()
	}
	if parts[1] == "-" {
		seconds = -seconds
	}
	return time.Duration(min(seconds, forever.Seconds()) * float64(time.Second)).Round(time.Millisecond), seconds >= 0
}
