package groups

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/operations"
)

// Move says where a group's offsets are to go.
type Move struct {
	To         string   `json:"to" doc:"start, end, an offset, a time such as 2026-03-01T09:30:00Z, a time ago such as 15m, or +N or -N offsets from the committed one."`
	Topics     []string `json:"topics,omitempty" minItems:"1" doc:"Without it, those that the group has offsets in. With it, the group need not exist yet."`
	Partitions []int32  `json:"partitions,omitempty" minItems:"1" doc:"Only these partitions of each topic."`
	Share      bool     `json:"share,omitempty" doc:"Makes a group that does not exist yet a share group."`
}

// destination is a position, unless offset is set.
type destination struct {
	position operations.Position
	offset   *int64
	// shift means that offset counts from the committed one.
	shift bool
}

func parseDestination(text string, now time.Time) (to destination, err error) {
	text = strings.TrimSpace(text)
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return destination{offset: &number, shift: strings.ContainsAny(text, "+-")}, nil
	}
	if to.position, err = operations.ParsePosition(text, now); err != nil {
		return to, Refusal{err, BadPosition}
	}
	return to, nil
}

// resolve returns the new offset of a partition, in whose log the destination's position has been located.
func (to destination) resolve(partition operations.Partition, old *int64, log operations.Span) (int64, error) {
	switch {
	case to.offset == nil:
		return log.At, nil
	case !to.shift:
		return *to.offset, checkWithin(partition, *to.offset, log)
	case old == nil:
		return 0, operations.Invalid("%s has no committed offset to count %+d from", partition, *to.offset)
	case *to.offset < log.Start-*old || *to.offset > log.End-*old: // The comparison is of distances, since the sum may overflow.
		return 0, operations.Invalid("%+d from offset %d is outside %s, which starts at %d and ends at %d", *to.offset, *old, partition, log.Start, log.End)
	}
	return *old + *to.offset, nil
}

func checkWithin(partition operations.Partition, offset int64, log operations.Span) error {
	if offset < log.Start || offset > log.End {
		return operations.Invalid("offset %d is outside %s, which starts at %d and ends at %d", offset, partition, log.Start, log.End)
	}
	return nil
}

// PlanMove works out a group's new offsets, and changes nothing. A time without a zone is in that of now.
func PlanMove(ctx context.Context, c *operations.Cluster, name string, move Move, now time.Time) (Plan, error) {
	to, err := parseDestination(move.To, now)
	if err != nil {
		return Plan{}, err
	}
	t, err := openTarget(ctx, c, name, move.Share)
	if err != nil {
		return Plan{}, err
	}
	topics := slices.Compact(slices.Sorted(slices.Values(move.Topics)))
	if len(topics) == 0 {
		topics = slices.Sorted(maps.Keys(t.offsets))
	}
	if len(topics) == 0 && !t.exists {
		return Plan{}, c.Missing(ctx, operations.Groups, name)
	} else if len(topics) == 0 {
		return Plan{}, Refusal{operations.Invalid("group %q has no committed offsets, so its topics must be named", name), NoTopics}
	}
	for _, topic := range topics {
		spans, err := c.Locate(ctx, topic, move.Partitions, to.position)
		if err != nil {
			return Plan{}, err
		}
		for _, index := range slices.Sorted(maps.Keys(spans)) {
			change := t.change(topic, index, 0)
			if change.NewOffset, err = to.resolve(operations.Partition{Topic: topic, Index: index}, change.OldOffset, spans[index]); err != nil {
				return Plan{}, Refusal{err, OutsideLog}
			}
			t.add(change, spans[index])
		}
	}
	return t.Plan, t.checkType(ctx, c)
}

// Apply commits a plan that was made some time ago. It refuses all of it if the group has members, if one of
// its offsets is no longer the old one, or if a new one is no longer in the log. The coordinator refuses a group that
// has members at the moment of the commit. The offsets are compared just before, since Kafka has no conditional commit.
func Apply(ctx context.Context, c *operations.Cluster, preview Plan) (Plan, error) {
	wanted := Export{Share: preview.Share}
	previewed := map[operations.Partition]*int64{}
	for _, change := range preview.Partitions {
		wanted.Offsets = append(wanted.Offsets, Offset{change.Topic, change.Partition, change.NewOffset, change.Metadata})
		previewed[operations.Partition{Topic: change.Topic, Index: change.Partition}] = change.OldOffset
	}
	plan, err := PlanImport(ctx, c, preview.Name, wanted, false)
	if refusal, refused := errors.AsType[Refusal](err); refused && refusal.Cause == OutsideLog {
		return Plan{}, operations.Conflict("%v, so nothing was changed; preview the move again", err)
	} else if err != nil {
		return Plan{}, err
	}
	for _, change := range plan.Partitions {
		partition := operations.Partition{Topic: change.Topic, Index: change.Partition}
		if then, now := offsetText(previewed[partition]), offsetText(change.OldOffset); then != now {
			return Plan{}, operations.Conflict("the group's offset in %s was %s and is now %s, so nothing was changed; preview the move again", partition, then, now)
		}
	}
	return plan, plan.Commit(ctx, c)
}

func offsetText(offset *int64) string {
	if offset == nil {
		return "none"
	}
	return strconv.FormatInt(*offset, 10)
}
