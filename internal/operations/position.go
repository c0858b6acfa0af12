package operations

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/units"
)

// PositionForms explains ParsePosition in a command's help.
const PositionForms = `A POSITION is start, end, an offset, a time (2026-03-01T09:30:00Z, or in local time
2026-03-01T09:30 or 2026-03-01), or a time ago (90s, 15m, 2h, 7d). A time stands for
the first record at or after it.`

// Position is a place in each partition of a topic. The zero value is the start.
type Position struct {
	kind  positionKind
	value int64
}

type positionKind int

const (
	atStart positionKind = iota
	atOffset
	atTime
	beforeEnd
)

// End is where the next record will be written.
var End = Last(0)

// Last is count offsets before the end, or the start if that is later.
func Last(count int64) Position { return Position{kind: beforeEnd, value: count} }

// AsOffset returns the offset of a position that was given as one.
func (p Position) AsOffset() (offset int64, ok bool) { return p.value, p.kind == atOffset }

// AsMillis returns the Unix milliseconds of a position that was given as a time.
func (p Position) AsMillis() (millis int64, ok bool) { return p.value, p.kind == atTime }

// ParsePosition reads the forms in PositionForms.
func ParsePosition(text string, now time.Time) (Position, error) {
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "start", "beginning", "earliest":
		return Position{}, nil
	case "end", "latest":
		return End, nil
	}
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") {
		return Position{}, Invalid("%q is no position: an offset, or a time ago such as 15m, has no sign", text)
	}
	if offset, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Position{kind: atOffset, value: offset}, nil
	}
	if at, ok := ParseTime(text, now); ok {
		return Position{kind: atTime, value: max(at.UnixMilli(), 0)}, nil // negative times have other meanings on the wire
	}
	return Position{}, Invalid("%q is no position: use start, end, an offset, a time such as 2026-03-01T09:30:00Z, or a time ago such as 15m", text)
}

// ParseTime reads a time, or a time ago, in the forms of PositionForms.
func ParseTime(text string, now time.Time) (time.Time, bool) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), true
	}
	if ago, err := time.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), true
	}
	// Settings are shown in these units, as in "7 d" or "1 h 30 min".
	if millis, err := units.ParseMillis(text); err == nil && millis > 0 && millis <= time.Duration(math.MaxInt64).Milliseconds() {
		return now.Add(-time.Duration(millis) * time.Millisecond), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}
