package groups

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations"
)

// Plan is a change of a group's offsets that has been checked, and not yet committed.
type Plan struct {
	Name       string   `json:"name"`
	Share      bool     `json:"share" doc:"The group is a share group, or is to become one."`
	Partitions []Effect `json:"partitions"`
}

// Change is a new offset for one partition.
type Change struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	OldOffset *int64 `json:"old_offset" doc:"Null if the group has no offset in the partition."`
	NewOffset int64  `json:"new_offset"`
	Metadata  string `json:"metadata,omitempty" doc:"The text that is committed with the new offset."`
}

// Effect is a Change with what it means for the group.
type Effect struct {
	Change
	Skipped  *int64 `json:"skipped" doc:"The stored offsets that the group will not read. Null without an old offset."`
	Repeated *int64 `json:"repeated" doc:"The stored offsets that the group will read again. Null without an old offset."`
	NewLag   int64  `json:"new_lag"`
}

// add appends a change of a partition whose log spans the given offsets.
func (p *Plan) add(change Change, log operations.Span) {
	effect := Effect{Change: change, NewLag: max(0, log.End-change.NewOffset)}
	if change.OldOffset != nil {
		distance := change.NewOffset - min(max(*change.OldOffset, log.Start), log.End)
		effect.Skipped, effect.Repeated = new(max(0, distance)), new(max(0, -distance))
	}
	p.Partitions = append(p.Partitions, effect)
}

func (p Plan) topics() (names []string) {
	for _, change := range p.Partitions {
		names = append(names, change.Topic)
	}
	return slices.Compact(names) // The partitions are in order.
}

// Cause names the part of a request that a refusal is about, so that a command can add which flag sets it.
type Cause int

// The causes of a Refusal.
const (
	NoTopics Cause = iota + 1
	OutsideLog
	BadPosition
	// NeedsShare and NotShare are about the wish for a share group.
	NeedsShare
	NotShare
)

// Refusal is an error with its Cause.
type Refusal struct {
	error
	Cause Cause
}

func (r Refusal) Unwrap() error { return r.error }

// target is a group whose offsets may be changed.
type target struct {
	Plan
	exists  bool
	offsets map[string]map[int32]admin.GroupOffset
}

// openTarget checks that a group has no members, and reads its offsets. The group need not exist, and is then to
// become a share group if share is set.
func openTarget(ctx context.Context, c *operations.Cluster, name string, share bool) (t target, err error) {
	t.Plan = Plan{name, share, []Effect{}}
	g, err := lookUp(ctx, c, name)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return t, nil
	} else if err = cmp.Or(err, g.requireIdle("move its offsets")); err != nil {
		return t, err
	}
	if share && g.Type != admin.ShareGroup {
		return t, Refusal{operations.Conflict("group %q is a %s group, and cannot become a share group", name, g.Type), NotShare}
	}
	t.exists, t.Share = true, g.Type == admin.ShareGroup
	t.offsets, err = g.offsets(ctx, c)
	return t, err
}

// change returns the Change to a new offset.
func (t target) change(topic string, partition int32, to int64) Change {
	change := Change{Topic: topic, Partition: partition, NewOffset: to}
	if old, found := t.offsets[topic][partition]; found {
		change.OldOffset = &old.At
	}
	return change
}

// checkType refuses to create a classic group under a name that is set up for a share group, whose consumers could
// then not join. It passes if the settings cannot be read.
func (t target) checkType(ctx context.Context, c *operations.Cluster) error {
	if t.exists || t.Share {
		return nil
	}
	resource := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: t.Name}
	response, _ := (&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{resource}}).RequestWith(ctx, c.AnyBroker)
	keys := map[string]bool{}
	for i := 0; response != nil && i < len(response.Resources); i++ {
		for _, setting := range response.Resources[i].Configs {
			forShare := strings.HasPrefix(setting.Name, "share.") || setting.Name == config.DeadLetterTopicKey || setting.Name == config.DeadLetterCopyKey
			if forShare && setting.Source == kmsg.ConfigSourceGroupConfig {
				keys[setting.Name] = true
			}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return Refusal{operations.Conflict("group %q does not exist yet, and has the settings of a share group (%s)",
		t.Name, strings.Join(slices.Sorted(maps.Keys(keys)), ",")), NeedsShare}
}
