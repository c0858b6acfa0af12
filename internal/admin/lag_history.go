package admin

import (
	"context"
	"time"
)

// OpLagHistory asks a broker what it has observed of the groups that it coordinates. Its request is a LagQuery,
// and its reply a LagReport.
const OpLagHistory Operation = "lag-history"

// A coordinator samples the lag of its groups at LagInterval, and keeps the last LagSamplesKept samples.
const (
	LagInterval    = 10 * time.Second
	LagSamplesKept = 360
)

// LagQuery names one group, which is then reported with its partitions and samples. Without one, the report
// summarizes every group that the broker would list to the caller.
type LagQuery struct {
	Group *string `json:"group,omitempty"`
	// Topic limits the waits, the trends and the samples to one topic.
	Topic string `json:"topic,omitempty"`
}

// LagReport covers only the topics that the caller may describe.
type LagReport struct {
	Groups []GroupHistory `json:"groups"`
	// Leaderless counts the cluster's partitions of __consumer_offsets without a leader. No broker lists their groups.
	Leaderless int `json:"leaderless,omitempty"`
}

// GroupHistory is what a coordinator has observed of one group.
type GroupHistory struct {
	Name  string `json:"name"`
	State string `json:"state"`
	// Forbidden means that the caller may list the group, but not describe it. The fields below are then empty.
	Forbidden bool `json:"forbidden,omitempty"`
	// HidesTopics means that the group uses topics that the caller may not describe. Topics then has the others.
	HidesTopics bool     `json:"hidesTopics,omitempty"`
	Topics      []string `json:"topics,omitempty"`
	// Wait is the longest of the partitions' waits.
	Wait  Wait  `json:"wait"`
	Trend Trend `json:"trend"`
	// Partitions has the waits of each topic's partitions, by index.
	Partitions map[string][]Wait `json:"partitions,omitempty"`
	Samples    []LagSample       `json:"samples,omitempty"`
	// Problem says why the coordinator does not sample some of the group's topics.
	Problem string `json:"problem,omitempty"`
}

// Wait is how long the oldest record that a group has not read has been in the log. It is zero if there is none.
type Wait struct {
	Seconds int32 `json:"seconds"`
	// AtLeast marks Seconds as a lower bound. Together with zero it means that nothing is known.
	AtLeast bool `json:"atLeast,omitempty"`
}

// Max returns the longer wait, which is only a bound if either one is.
func (w Wait) Max(other Wait) Wait {
	return Wait{max(w.Seconds, other.Seconds), w.AtLeast || other.AtLeast}
}

// LagSample is a group's lag at one time.
type LagSample struct {
	// At is in Unix milliseconds.
	At int64 `json:"at"`
	// Records is Unknown if the lag of some partition was.
	Records int64 `json:"records"`
	Wait    Wait  `json:"wait"`
}

// The states of a Trend.
const (
	TrendUnknown   = "unknown"
	TrendKeepingUp = "keeping-up"
	TrendShrinking = "shrinking"
	TrendSteady    = "steady"
	TrendGrowing   = "growing"
	TrendStalled   = "stalled"
)

// Trend says where a group's lag is heading.
type Trend struct {
	State string `json:"state"`
	// PerSecond is the change of a shrinking or growing lag, in records.
	PerSecond float64 `json:"perSecond,omitempty"`
	// SecondsToZero is how long a shrinking lag will last at that rate.
	SecondsToZero float64 `json:"secondsToZero,omitempty"`
}

// LagHistory returns what the broker that answers has observed. It costs that broker no request to another.
func (c *Client) LagHistory(ctx context.Context, query LagQuery) (LagReport, error) {
	return call[LagReport](ctx, c, OpLagHistory, query)
}
