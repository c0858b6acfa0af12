package operations

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestParsePosition(t *testing.T) {
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, time.FixedZone("", 9*3600))
	ago := func(d time.Duration) Position { return Position{kind: atTime, value: now.Add(-d).UnixMilli()} }
	for text, want := range map[string]Position{
		"Start": {}, " end ": End, "0": {kind: atOffset, value: 0}, "010": {kind: atOffset, value: 10}, "1500": {kind: atOffset, value: 1500},
		"15m": ago(15 * time.Minute), "7d": ago(7 * 24 * time.Hour),
		"7 d": ago(7 * 24 * time.Hour), "1 h 30 min": ago(90 * time.Minute), "2 weeks": ago(14 * 24 * time.Hour),
		"2026-03-08": ago(12 * time.Hour), "2026-03-08 11:30": ago(30 * time.Minute),
		"2026-03-08T02:59:59.5Z": ago(500 * time.Millisecond), "1969-12-31T23:59:59.999Z": {kind: atTime, value: 0},
	} {
		got, err := ParsePosition(text, now)
		assert.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "-1", "-5m", "+10", "-0", "+15m", "+7d", "1,000", "1.000", "0x10", "d", "0 min", "15 m", "1 month", "999999 d", "01/02/2026", "2026-13-01", "99999999999999999999"} {
		_, err := ParsePosition(text, now)
		assert.ErrorContains(t, err, "is no position", text)
	}
}
