package topics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// TrimRequest says which records to delete from the start of a topic's partitions. It has either Before or Offsets.
type TrimRequest struct {
	Before     string           `json:"before,omitempty" doc:"end, an offset, a time such as 2026-03-01T09:30:00Z, or a time ago such as 7d. A time stands for the first record at or after it."`
	Partitions []int32          `json:"partitions,omitempty" minItems:"1" doc:"The partitions to which before applies. Without it, all."`
	Offsets    []NewStartOffset `json:"offsets,omitempty" doc:"Takes the place of before, to delete exactly what a preview has shown."`
	ID         string           `json:"id,omitempty" minLength:"1" doc:"If it is given, the topic must have this ID."`
}

// NewStartOffset is the first offset that a partition keeps.
type NewStartOffset struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset" minimum:"0"`
}

// Trimmed says which records a trim deletes.
type Trimmed struct {
	Topic      string             `json:"topic"`
	ID         string             `json:"id"`
	Applied    bool               `json:"applied" doc:"False for a preview."`
	Records    int64              `json:"records" doc:"The offsets that go. With compaction or transactions there are fewer records."`
	Partitions []TrimmedPartition `json:"partitions"`
}

// Request returns the request that deletes exactly these records.
func (t Trimmed) Request() TrimRequest {
	r := TrimRequest{ID: t.ID}
	for _, p := range t.Partitions {
		r.Offsets = append(r.Offsets, NewStartOffset{p.Partition, p.NewStartOffset})
	}
	return r
}

// TrimmedPartition is one partition of Trimmed.
type TrimmedPartition struct {
	Partition      int32 `json:"partition"`
	StartOffset    int64 `json:"start_offset"`
	NewStartOffset int64 `json:"new_start_offset"`
	EndOffset      int64 `json:"end_offset"`
	Records        int64 `json:"records"`
}

// leaderAttempts is how often a trim looks for the leaders, some of which may be taking over.
const leaderAttempts = 20

// Trim deletes the oldest records of a topic, or with dryRun only counts them. Times are read as of now, and in its zone.
// If some partitions fail, the result has the others.
func Trim(ctx context.Context, c *operations.Cluster, name string, r TrimRequest, now time.Time, dryRun bool) (Trimmed, error) {
	cut, err := r.parse(now)
	if err != nil {
		return Trimmed{}, err
	}
	result, err := planTrim(ctx, c, name, cut, dryRun)
	for attempt := 1; kerr.IsRetriable(err) && attempt < leaderAttempts && notify.Sleep(ctx, operations.RetryPause, nil); attempt++ {
		result, err = planTrim(ctx, c, name, cut, dryRun)
	}
	if err == nil && !dryRun {
		result.Partitions, err = deleteRecords(ctx, c, name, result.Partitions)
		result.Applied = len(result.Partitions) > 0
	}
	for _, p := range result.Partitions {
		result.Records += p.Records
	}
	if err != nil {
		return result, fmt.Errorf("cannot trim topic %.300q: %w", name, err)
	}
	return result, nil
}

// cut is a TrimRequest that has been checked.
type cut struct {
	id         string
	partitions []int32
	// before applies unless offsets is set.
	before  operations.Position
	offsets map[int32]int64
}

func (r TrimRequest) parse(now time.Time) (cut, error) {
	c, before := cut{id: r.ID, partitions: r.Partitions}, strings.TrimSpace(r.Before)
	if (before == "") == (len(r.Offsets) == 0) || before == "" && len(r.Partitions) > 0 {
		return c, operations.Invalid("say which records to delete, either with before and perhaps partitions, or with offsets")
	}
	if before == "" {
		c.offsets = map[int32]int64{}
		for _, o := range r.Offsets {
			if _, repeated := c.offsets[o.Partition]; repeated {
				return c, operations.Invalid("partition %d is given more than one offset", o.Partition)
			}
			c.offsets[o.Partition] = o.Offset
		}
		c.partitions = slices.Collect(maps.Keys(c.offsets))
		return c, nil
	}
	var err error
	c.before, err = operations.ParsePosition(before, now)
	if millis, isTime := c.before.AsMillis(); isTime && millis > now.UnixMilli() {
		err = operations.Invalid("%s is in the future; to delete every record, say end", time.UnixMilli(millis).In(now.Location()).Format(time.RFC3339))
	}
	return c, err
}

func planTrim(ctx context.Context, c *operations.Cluster, name string, cut cut, dryRun bool) (Trimmed, error) {
	topic, err := Find(ctx, c, name)
	if err != nil {
		return Trimmed{}, err
	}
	chosen, err := operations.Partitions(topic.Detail, cut.partitions)
	if err = cmp.Or(topic.RequireID(cut.id), err, checkTrimmable(ctx, c, topic, dryRun)); err != nil {
		return Trimmed{}, err
	}
	for _, index := range chosen {
		if topic.Detail.Partitions[index].Leader < 0 {
			return Trimmed{}, kafkaerr.New(kerr.LeaderNotAvailable, "partition %d has no leader; the others can be trimmed without it", index)
		}
	}
	spans, err := c.Spans(ctx, topic.Detail, chosen, cut.before)
	if err != nil {
		return Trimmed{}, err
	}
	plan := Trimmed{Topic: name, ID: topic.ID}
	for _, index := range chosen {
		s := spans[index]
		offset, given := cut.offsets[index]
		if !given {
			offset = s.At
		}
		if offset > s.End {
			return Trimmed{}, operations.Invalid("offset %d is past the end of partition %d, which is at %d", offset, index, s.End)
		}
		offset = max(offset, s.Start)
		plan.Partitions = append(plan.Partitions, TrimmedPartition{index, s.Start, offset, s.End, offset - s.Start})
	}
	return plan, nil
}

var errCompacted = operations.Conflict("it is compacted, and records can be deleted only if cleanup.policy includes delete")

// checkTrimmable refuses what the leaders would, so that a dry run does too. In a real run a missing right is left to them,
// because they audit the denial.
func checkTrimmable(ctx context.Context, c *operations.Cluster, topic Found, dryRun bool) error {
	switch {
	case topic.Internal:
		return operations.Conflict("it holds the cluster's own state")
	case topic.MirrorOf != nil:
		return operations.Conflict("it is a read-only mirror of the link %q; trim its source", *topic.MirrorOf)
	case dryRun && !topic.May(kmsg.ACLOperationDelete):
		return kafkaerr.New(kerr.TopicAuthorizationFailed, "it needs DELETE on this TOPIC")
	case !topic.May(kmsg.ACLOperationDescribeConfigs):
		return nil
	}
	policies, err := cleanupPolicies(ctx, c, topic.Name)
	if deletes, compacts := settings.Policies(*cmp.Or(policies[topic.Name], new(""))); compacts && !deletes {
		return errCompacted
	}
	return err
}

// deleteRecords returns the partitions that it has trimmed, and the first of the failures.
func deleteRecords(ctx context.Context, c *operations.Cluster, topic string, planned []TrimmedPartition) (done []TrimmedPartition, _ error) {
	var offsets kadm.Offsets
	for _, p := range planned {
		offsets.AddOffset(topic, p.Partition, p.NewStartOffset, -1)
	}
	var responses kadm.DeleteRecordsResponses
	err := c.Routed(func(c *operations.Cluster) (err error) {
		responses, err = c.Admin.DeleteRecords(ctx, offsets)
		return err
	})
	var failure error
	for _, p := range planned {
		switch response, answered := responses.Lookup(topic, p.Partition); {
		case answered && response.Err == nil:
			done = append(done, p)
		case errors.Is(response.Err, kerr.PolicyViolation):
			failure = errCompacted
		case failure == nil:
			failure = fmt.Errorf("partition %d: %w", p.Partition, cmp.Or(response.Err, err, error(kerr.RequestTimedOut)))
		}
	}
	if failure != nil && len(done) > 0 {
		failure = fmt.Errorf("only %d of the %d partitions are known to be trimmed; %w", len(done), len(planned), failure)
	}
	return done, failure
}
