package groups

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// The values of Summary.LagStatus. The first that applies is given.
const (
	// LagForbidden is for a group that the caller may list, but not describe.
	LagForbidden = "forbidden"
	// LagHidden is for a group that uses topics which the caller may not describe.
	LagHidden = "hidden"
	// LagUnavailable is for a group whose coordinator, or the leader of one of whose partitions, has not answered.
	LagUnavailable = "unavailable"
	// LagNoOffsets is for a group that has committed nothing.
	LagNoOffsets = "no-offsets"
	LagComplete  = "complete"
)

// Summary is a group as a list shows it.
type Summary struct {
	Name         string   `json:"name"`
	Type         string   `json:"type" doc:"The group protocol: classic, consumer, share or streams."`
	ProtocolType string   `json:"protocol_type"`
	State        string   `json:"state"`
	Coordinator  int32    `json:"coordinator"`
	MemberCount  *int     `json:"member_count"`
	Topics       []string `json:"topics" doc:"The topics that the group has offsets in or subscribes to, as far as the caller may describe them."`
	TotalLag     *int64   `json:"total_lag" doc:"The stored offsets that the group has not committed. Null if any part is unknown or hidden, or if the group has no topics."`
	KnownLag     int64    `json:"known_lag" doc:"The sum of the parts that are known, and so a lower bound of total_lag."`
	LagStatus    string   `json:"lag_status" enum:"complete,no-offsets,unavailable,hidden,forbidden" doc:"What total_lag is, or why it is null."`
	Wait
	Trend Trend `json:"trend"`
}

// Wait is the lag in seconds.
type Wait struct {
	LagSeconds *int64 `json:"lag_seconds" doc:"How long the oldest unread record has been in the log, by the coordinator's clock."`
	AtLeast    bool   `json:"lag_seconds_at_least" doc:"Marks lag_seconds as a lower bound."`
}

func waitOf(w admin.Wait) Wait {
	if w == unknownWait {
		return Wait{}
	}
	return Wait{new(int64(w.Seconds)), w.AtLeast}
}

var unknownWait = admin.Wait{AtLeast: true}

// Trend says where the lag is heading.
type Trend struct {
	State            string   `json:"state" enum:"keeping-up,shrinking,steady,growing,stalled,unknown"`
	RecordsPerSecond *float64 `json:"records_per_second" doc:"The change of a lag that is growing or shrinking."`
	SecondsToZero    *int64   `json:"seconds_to_zero" doc:"When a shrinking lag will reach zero at that rate."`
}

func trendOf(t admin.Trend) Trend {
	trend := Trend{State: t.State}
	if t.PerSecond != 0 {
		trend.RecordsPerSecond = &t.PerSecond
	}
	if t.State == admin.TrendShrinking {
		trend.SecondsToZero = new(int64(math.Ceil(t.SecondsToZero)))
	}
	return trend
}

// observed is all that has been found out about one group.
type observed struct {
	group
	lag admin.GroupLag
	// history is nil if the coordinator has given none, as a Kafka broker never does.
	history *admin.GroupHistory
	// oneTopic means that lag and history are limited to a topic that the caller may describe.
	oneTopic bool
}

// askHistory returns an empty report, and no error, for a broker that keeps no history.
func askHistory(ctx context.Context, c *operations.Cluster, from *admin.Client, query admin.LagQuery) (admin.LagReport, error) {
	ctx, cancel := context.WithTimeout(ctx, c.StepTimeout())
	defer cancel()
	report, err := from.LagHistory(ctx, query)
	if admin.IsUnsupported(err) {
		err = nil
	}
	return report, err
}

// refusedForTopics reports whether the members are hidden because they use a topic that the caller may not describe.
func (o observed) refusedForTopics() bool { return errors.Is(o.Err, kerr.TopicAuthorizationFailed) }

// visible returns the group without the topics that are known to be hidden. Asking about those would only leave a
// denial in the audit trail.
func (o observed) visible() admin.Group {
	g := o.Group
	if o.refusedForTopics() {
		g.Err = nil
	}
	if o.history == nil || !o.history.HidesTopics {
		return g
	}
	g.Inputs, g.Members = o.history.Topics, slices.Clone(g.Members)
	for i := range g.Members {
		m := &g.Members[i]
		m.Subscription, m.Owns = nil, maps.Clone(m.Owns)
		maps.DeleteFunc(m.Owns, func(topic string, _ map[int32]struct{}) bool {
			_, found := slices.BinarySearch(o.history.Topics, topic)
			return !found
		})
	}
	return g
}

// summary joins the lag in records, which is of this moment, with what the coordinator has sampled.
func (o observed) summary() Summary {
	s := Summary{
		Name: o.Name, Type: o.Type, ProtocolType: o.ProtocolType, State: o.State, Coordinator: o.Coordinator,
		Topics: []string{}, LagStatus: o.lagStatus(), Trend: Trend{State: admin.TrendUnknown},
	}
	if o.Err == nil {
		s.MemberCount = new(len(o.Members))
	}
	for _, t := range o.lag.Topics {
		s.KnownLag += t.KnownLag
		s.Topics = append(s.Topics, t.Topic)
	}
	wait := unknownWait
	if o.history != nil && len(s.Topics) > 0 {
		wait = o.history.Wait
	}
	switch {
	case s.LagStatus != LagComplete && s.LagStatus != LagNoOffsets || len(s.Topics) == 0:
		wait.AtLeast = true
	case s.KnownLag == 0:
		s.TotalLag, s.Trend.State, wait = new(s.KnownLag), admin.TrendKeepingUp, admin.Wait{}
	case o.history != nil:
		s.TotalLag, s.Trend = new(s.KnownLag), trendOf(o.history.Trend)
	default:
		s.TotalLag = new(s.KnownLag)
	}
	s.Wait = waitOf(wait)
	return s
}

func (o observed) lagStatus() string {
	switch {
	case errors.Is(o.Err, kerr.GroupAuthorizationFailed):
		return LagForbidden
	case !o.oneTopic && (o.refusedForTopics() || o.lag.HidesTopics || o.history != nil && o.history.HidesTopics):
		return LagHidden
	case o.lag.Total() == admin.Unknown:
		return LagUnavailable
	case !slices.ContainsFunc(o.lag.Topics, func(t admin.TopicLag) bool { return t.Committed }):
		return LagNoOffsets
	}
	return LagComplete
}

// listedAs takes what a listing says of a group. Unlike a description, it is there for every group.
func (o *observed) listedAs(listed kadm.ListedGroup) {
	o.Name, o.Type, o.ProtocolType, o.State, o.Coordinator = listed.Group, admin.TypeOf(listed), listed.ProtocolType, listed.State, listed.Coordinator
}
