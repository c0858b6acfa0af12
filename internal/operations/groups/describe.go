package groups

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/operations"
)

// Description is a group with its members and partitions.
type Description struct {
	Summary
	Assignor   string     `json:"assignor"`
	Members    []Member   `json:"members" doc:"Empty while member_count is null."`
	Partitions []Progress `json:"partitions"`
	// MissingSources keep a Streams group in the state NotReady.
	MissingSources []string `json:"missing_source_topics,omitempty"`
}

// Member is a member of a group of any type.
type Member struct {
	MemberID   string             `json:"member_id"`
	InstanceID *string            `json:"instance_id"`
	ClientID   string             `json:"client_id"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment" doc:"The partitions of each topic."`
}

// Progress is a group's place in one partition.
type Progress struct {
	Topic           string  `json:"topic"`
	Partition       int32   `json:"partition"`
	CommittedOffset *int64  `json:"committed_offset" doc:"A share group's start offset. Null if the group has none."`
	EndOffset       *int64  `json:"end_offset" doc:"Null while the partition's leader does not answer."`
	Lag             *int64  `json:"lag"`
	MemberID        *string `json:"member_id" doc:"Null if no member is assigned the partition, and in a share group."`
	Host            *string `json:"host"`
	Wait
}

// Sample is a group's lag at one time, in the topics that the caller may describe.
type Sample struct {
	TimestampMs int64  `json:"timestamp_ms"`
	Lag         *int64 `json:"lag" doc:"Null if the lag of some partition was unknown."`
	Wait
}

// Describe returns a group, and its coordinator's samples with the oldest first. The warnings say what is missing.
// It waits for the coordinator no longer than wait.
func Describe(ctx context.Context, c *operations.Cluster, name string, wait time.Duration) (d Description, samples []Sample, warnings []error, err error) {
	brief, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	var o observed
	if o.group, err = lookUpExisting(brief, c, name); kerr.IsRetriable(err) || errors.Is(err, context.DeadlineExceeded) {
		return d, nil, nil, coordinatorDown(name, err)
	} else if err != nil && !o.refusedForTopics() {
		return d, nil, nil, err
	}
	report, err := askHistory(ctx, c, c.Ikada.At(o.Coordinator), admin.LagQuery{Group: &name})
	if err != nil {
		warnings = append(warnings, historyWarning(err))
	} else if len(report.Groups) > 0 {
		o.history = &report.Groups[0]
		if o.State == "" { // The description was refused.
			o.State = o.history.State
		}
		if o.history.Problem != "" {
			warnings = append(warnings, errors.New(o.history.Problem))
		}
		for _, s := range o.history.Samples {
			samples = append(samples, Sample{s.At, admin.Known(s.Records), waitOf(s.Wait)})
		}
	}
	lags, err := c.Ikada.Lag(ctx, map[string]admin.Group{name: o.visible()}, c.StepTimeout())
	if o.lag = lags[name]; o.lag.Err != nil {
		return d, nil, nil, fmt.Errorf("cannot get the offsets: %w", o.lag.Err)
	} else if err != nil {
		warnings = append(warnings, errors.Join(fmt.Errorf("some lag is unknown: %w", err), c.Unreachable()))
	}
	if d = o.description(); d.LagStatus == LagHidden {
		warnings = append(warnings, errHiddenTopics)
	}
	return d, samples, warnings, nil
}

var errHiddenTopics = errors.New("the group uses topics that you may not describe, which are left out")

func coordinatorDown(name string, cause error) error {
	return kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator of group %q is down or does not answer, so its members and offsets are unknown (%v)",
		name, errors.Unwrap(cause))
}

func (o observed) description() Description {
	d := Description{o.summary(), o.Assignor, []Member{}, []Progress{}, o.MissingSources}
	for _, m := range o.Members {
		assignment := map[string][]int32{}
		for topic, partitions := range m.Owns {
			if len(partitions) > 0 {
				assignment[topic] = slices.Sorted(maps.Keys(partitions))
			}
		}
		d.Members = append(d.Members, Member{m.ID, m.InstanceID, m.ClientID, m.Host, assignment})
	}
	for _, p := range o.lag.Partitions() {
		row := Progress{p.Topic, p.Partition, admin.Known(p.Committed), admin.Known(p.End), admin.Known(p.Lag), nil, nil, waitOf(o.waitIn(p))}
		if p.Owner != nil {
			row.MemberID, row.Host = &p.Owner.ID, &p.Owner.Host
		}
		d.Partitions = append(d.Partitions, row)
	}
	return d
}

func (o observed) waitIn(p admin.PartitionLag) admin.Wait {
	if p.Lag == 0 {
		return admin.Wait{}
	}
	if o.history == nil || int(p.Partition) >= len(o.history.Partitions[p.Topic]) {
		return unknownWait
	}
	wait := o.history.Partitions[p.Topic][p.Partition]
	wait.AtLeast = wait.AtLeast || p.Lag == admin.Unknown && wait.Seconds == 0
	return wait
}
