package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/operations"
)

type seek struct {
	Name       string         `json:"name"`
	DryRun     bool           `json:"dry_run"`
	Partitions []offsetChange `json:"partitions"`

	to         string
	topics     []string
	partitions []int32
	// share means that the group is a share group, or is to become one.
	share bool
}

type offsetChange struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	OldOffset *int64 `json:"old_offset"`
	NewOffset int64  `json:"new_offset"`
}

func seekCommand(cluster *client.Flags) *cobra.Command {
	var s seek
	cmd := &cobra.Command{
		Use:   "seek GROUP --to POSITION",
		Short: "Move a group's committed offsets",
		Long: `Move a group's committed offsets, in the topics given with --topic, or else in every topic
that it has offsets for. The group must have no members. With --topic it need not exist yet.
A share group gets new start offsets, and forgets which later records it has delivered.

` + operations.PositionForms + ` Here it may also be +N or -N, which is that many offsets after or before the committed one.
With those forms, nothing changes if any partition has no committed offset or would get one
outside its log.

JSON: {name, dry_run, partitions}. partitions is an array of {topic, partition,
old_offset, new_offset}; old_offset is null where nothing was committed.`,
		Example: `  ikada group seek billing --to start
  ikada group seek billing --to 2026-03-01T09:30:00Z --dry-run
  ikada group seek billing --topic orders --partition 3 --to 1500
  ikada group seek billing --topic orders --partition 3 --to +1
  ikada group seek workers --share --topic jobs --to start`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	cmd.Flags().StringVar(&s.to, "to", "", "the `POSITION` from which the group reads next")
	cmd.Flags().StringSliceVarP(&s.topics, "topic", "t", nil, "only these `TOPICS`")
	cmd.Flags().Int32SliceVarP(&s.partitions, "partition", "p", nil, "only these `PARTITIONS` of each topic")
	cmd.Flags().BoolVar(&s.share, "share", false, "if the group does not exist yet, make it a share group")
	cmd.Flags().BoolVar(&s.DryRun, "dry-run", false, "show the new offsets, but do not commit them")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("to"),
		cmd.RegisterFlagCompletionFunc("to", client.CompletePosition), cmd.RegisterFlagCompletionFunc("topic", cluster.Complete(operations.Topics))))
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s.Name = args[0]
		if err := s.plan(ctx, c); err != nil {
			return err
		}
		if s.DryRun {
			output.Report(cmd.ErrOrStderr(), errors.New("this is a dry run: nothing is changed"))
		} else if err := s.commit(ctx, c); err != nil {
			return err
		}
		table := output.NewTable("TOPIC", "PARTITION", "OLD", "NEW")
		for _, m := range s.Partitions {
			table.Add(m.Topic, m.Partition, m.OldOffset, m.NewOffset)
		}
		return printer.Print(s, table)
	})
	return cmd
}

func (s *seek) plan(ctx context.Context, c *client.Client) error {
	position, shift, err := parseTarget(s.to)
	if err != nil {
		return fmt.Errorf("--to %w", err)
	}
	committed, err := s.committed(ctx, c)
	if err != nil {
		return err
	}
	if len(s.topics) == 0 {
		s.topics = slices.Collect(maps.Keys(committed))
	}
	if len(s.topics) == 0 {
		return fmt.Errorf("group %q has no committed offsets; name its topics with --topic", s.Name)
	}
	slices.Sort(s.topics)
	for _, topic := range slices.Compact(s.topics) {
		_, spans, err := c.Locate(ctx, topic, s.partitions, position)
		if err != nil {
			return err
		}
		for _, partition := range slices.Sorted(maps.Keys(spans)) {
			m := offsetChange{Topic: topic, Partition: partition, NewOffset: spans[partition].At}
			if old, found := committed[topic][partition]; found {
				m.OldOffset = &old.At
			}
			if shift != nil {
				if err := m.shift(*shift, spans[partition]); err != nil {
					return fmt.Errorf("%w; --topic and --partition choose partitions", err)
				}
			}
			s.Partitions = append(s.Partitions, m)
		}
	}
	return nil
}

// parseTarget gives a position, or else the shift that a number with a sign stands for.
func parseTarget(text string) (position operations.Position, shift *int64, err error) {
	text = strings.TrimSpace(text)
	if by, err := strconv.ParseInt(text, 10, 64); err == nil && strings.ContainsAny(text, "+-") {
		return position, &by, nil
	}
	position, err = operations.ParsePosition(text, time.Now())
	return position, nil, err
}

// shift puts the new offset at a distance from the committed one.
func (m *offsetChange) shift(by int64, log operations.Span) error {
	partition := operations.Partition{Topic: m.Topic, Index: m.Partition}
	if m.OldOffset == nil {
		return fmt.Errorf("%s has no committed offset to count %+d from", partition, by)
	}
	// The comparison is of distances, since the sum may overflow.
	if old := *m.OldOffset; by < log.Start-old || by > log.End-old {
		return fmt.Errorf("%+d from offset %d is outside %s, which starts at %d and ends at %d", by, old, partition, log.Start, log.End)
	}
	m.NewOffset = *m.OldOffset + by
	return nil
}

// committed returns the offsets of a group that may be moved.
func (s *seek) committed(ctx context.Context, c *client.Client) (map[string]map[int32]admin.GroupOffset, error) {
	g, err := lookUp(ctx, c, s.Name)
	switch {
	case errors.Is(err, errNoGroup) && len(s.topics) > 0:
		return nil, s.checkTypeOfNewGroup(ctx, c)
	case errors.Is(err, errNoGroup):
		return nil, c.Missing(ctx, operations.Groups, s.Name)
	}
	if err = cmp.Or(err, g.requireIdle("move its offsets")); err != nil {
		return nil, err
	}
	if s.share && g.Type != admin.ShareGroup {
		return nil, fmt.Errorf("group %q is a %s group, and cannot become a share group; leave out --share, "+
			"or first delete it and its offsets with 'ikada group delete'", s.Name, g.Type)
	}
	s.share = g.Type == admin.ShareGroup
	offsets := c.Ikada.Offsets(ctx, map[string]admin.Group{s.Name: g.Group})[s.Name]
	if err := offsets.FirstError(); err != nil {
		return nil, fmt.Errorf("cannot get the offsets of group %q: %w", s.Name, err)
	}
	return offsets.Topics, nil
}

// checkTypeOfNewGroup refuses to create a classic group under a name that is set up for a share group, whose
// consumers could then not join.
func (s *seek) checkTypeOfNewGroup(ctx context.Context, c *client.Client) error {
	if s.share {
		return nil
	}
	if keys := settings.ShareOverrides(ctx, c, s.Name); len(keys) > 0 {
		return fmt.Errorf("group %q does not exist yet, and has the settings of a share group; add --share, "+
			"or for a classic group first unset %s with 'ikada group config'", s.Name, strings.Join(keys, ","))
	}
	return nil
}

func (s *seek) send(ctx context.Context, c *client.Client, offsets kadm.Offsets) error {
	if s.share {
		// The library does not repeat this request while the coordinator moves or loads.
		for backoff := (notify.Backoff{Limit: time.Second}); ; {
			responses, err := c.Admin.AlterShareGroupOffsets(ctx, s.Name, offsets)
			err = cmp.Or(err, responses.Error())
			if !errors.Is(err, kerr.NotCoordinator) && !errors.Is(err, kerr.CoordinatorLoadInProgress) || !backoff.Wait(ctx, nil) {
				return err
			}
		}
	}
	responses, err := c.Admin.CommitOffsets(ctx, s.Name, offsets)
	return cmp.Or(err, responses.Error())
}

func (s *seek) commit(ctx context.Context, c *client.Client) error {
	var offsets kadm.Offsets
	for _, m := range s.Partitions {
		offsets.AddOffset(m.Topic, m.Partition, m.NewOffset, -1)
	}
	if err := s.send(ctx, c, offsets); errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup) {
		return fmt.Errorf("group %q has just become active; stop its consumers before you move its offsets", s.Name)
	} else if err != nil {
		return fmt.Errorf("cannot move the offsets of group %q: %w", s.Name, err)
	}
	return nil
}
