package group

import (
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

// The cells in this file have no spaces, so that a table's columns can be split on them.

const lagHelp = `LAG is a number, >=N for a sum that lacks some parts, or else "unknown" while a broker does
not answer, "hidden" if you may not describe the group or its topics, and "none" for a
group without topics. WAITED is how long the oldest unread record has been in the log,
with >= for a lower bound. TREND is keeping-up, zero-in-TIME, steady, growing or stalled.
The last two columns come from the samples of an Ikada coordinator.`

const summaryFields = `name, type, protocol_type, state, coordinator, member_count, topics,
total_lag, known_lag, lag_status, lag_seconds, lag_seconds_at_least, trend`

const summaryHelp = `total_lag is null if any part of it is unknown or hidden, or if the group has no topics, and
known_lag is the sum of the known parts. lag_status is complete, no-offsets, unavailable,
hidden (some topics) or forbidden (the group). trend is {state, records_per_second,
seconds_to_zero}.`

func lagCell(s groups.Summary) string {
	switch {
	case s.TotalLag != nil:
		return fmt.Sprint(*s.TotalLag)
	case s.KnownLag > 0:
		return fmt.Sprint(">=", s.KnownLag)
	case s.LagStatus == groups.LagUnavailable:
		return "unknown"
	case s.LagStatus == groups.LagNoOffsets:
		return "none"
	}
	return "hidden"
}

func membersCell(s groups.Summary) string {
	if s.MemberCount == nil {
		return ""
	}
	return fmt.Sprint(*s.MemberCount)
}

func waitCell(w groups.Wait) string {
	switch {
	case w.LagSeconds == nil:
		return ""
	case w.AtLeast:
		return ">=" + secondsText(*w.LagSeconds)
	}
	return secondsText(*w.LagSeconds)
}

func trendCell(t groups.Trend) string {
	switch {
	case t.SecondsToZero != nil:
		return "zero-in-" + secondsText(*t.SecondsToZero)
	case t.State == admin.TrendUnknown:
		return ""
	}
	return t.State
}

func secondsText(seconds int64) string {
	const day = 24 * 60 * 60
	if seconds >= 3*day {
		return fmt.Sprint(seconds/day, "d")
	}
	return (time.Duration(seconds) * time.Second).String()
}
