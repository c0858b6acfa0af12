package group

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/confirm"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

const planFields = `{name, share, partitions, dry_run}. partitions is an array of {topic, partition,
old_offset, new_offset, skipped, repeated, new_lag}. skipped counts the stored offsets that
the group will not read, and repeated those that it will read again. They and old_offset are
null where nothing was committed.`

func seekCommand(cluster *client.Flags) *cobra.Command {
	var move groups.Move
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "seek GROUP --to POSITION",
		Short: "Move a group's committed offsets",
		Long: `Move a group's committed offsets, in the topics given with --topic, or else in every topic
that it has offsets for. The group must have no members. With --topic it need not exist yet.
A share group gets new start offsets, and forgets which later records it has delivered.

` + operations.PositionForms + ` Here it may also be +N or -N, which is that many offsets after or before the committed one.
With those forms, nothing changes if any partition has no committed offset or would get one
outside its log.

JSON: ` + planFields,
		Example: `  ikada group seek billing --to start
  ikada group seek billing --to 2026-03-01T09:30:00Z --dry-run
  ikada group seek billing --topic orders --partition 3 --to 1500
  ikada group seek billing --topic orders --partition 3 --to +1
  ikada group seek workers --share --topic jobs --to start`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	cmd.Flags().StringVar(&move.To, "to", "", "the `POSITION` from which the group reads next")
	cmd.Flags().StringSliceVarP(&move.Topics, "topic", "t", nil, "only these `TOPICS`")
	cmd.Flags().Int32SliceVarP(&move.Partitions, "partition", "p", nil, "only these `PARTITIONS` of each topic")
	cmd.Flags().BoolVar(&move.Share, "share", false, "if the group does not exist yet, make it a share group")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the new offsets, but do not commit them")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("to"),
		cmd.RegisterFlagCompletionFunc("to", client.CompletePosition), cmd.RegisterFlagCompletionFunc("topic", cluster.Complete(operations.Topics))))
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return commitAndPrint(ctx, c, cmd, printer, dryRun, func() (groups.Plan, error) {
			plan, err := groups.PlanMove(ctx, c.Cluster, args[0], move, time.Now())
			if refusal, refused := errors.AsType[groups.Refusal](err); refused && refusal.Cause == groups.BadPosition {
				return plan, fmt.Errorf("--to %w", err)
			}
			return plan, withHint(err, seekHints)
		})
	})
	return cmd
}

var seekHints = map[groups.Cause]string{
	groups.NoTopics:   "give them with --topic",
	groups.OutsideLog: "--topic and --partition choose partitions",
	groups.NeedsShare: "add --share, or for a classic group first unset them with 'ikada group config'",
	groups.NotShare:   "leave out --share, or first delete it and its offsets with 'ikada group delete'",
}

// withHint adds to a refusal how the command can avoid it.
func withHint(err error, hints map[groups.Cause]string) error {
	if refusal, refused := errors.AsType[groups.Refusal](err); refused && hints[refusal.Cause] != "" {
		return fmt.Errorf("%w; %s", err, hints[refusal.Cause])
	}
	return err
}

// commitAndPrint commits a plan, unless this is a dry run, and prints it. It works one out only if the user has confirmed none.
func commitAndPrint(ctx context.Context, c *client.Client, cmd *cobra.Command, printer output.Printer, dryRun bool, workOut func() (groups.Plan, error)) error {
	plan, confirmed := confirm.Confirmed[groups.Plan](ctx)
	var err error
	if !confirmed {
		plan, err = workOut()
	}
	switch {
	case err != nil:
	case dryRun:
		confirm.Showing(ctx, plan)
	case confirmed:
		plan, err = groups.Apply(ctx, c.Cluster, plan)
	default:
		err = plan.Commit(ctx, c.Cluster)
	}
	if err != nil {
		return err
	}
	var skipped, repeated int64
	table := output.NewTable("TOPIC", "PARTITION", "OLD", "NEW")
	for _, p := range plan.Partitions {
		if table.Add(p.Topic, p.Partition, p.OldOffset, p.NewOffset); p.OldOffset != nil {
			skipped, repeated = skipped+*p.Skipped, repeated+*p.Repeated
		}
	}
	if dryRun {
		output.ReportDryRun(cmd, "this is a dry run: nothing is changed; ", fmt.Sprintf("the group would skip %d offset(s) and read %d again", skipped, repeated))
	}
	return printer.Print(struct {
		groups.Plan
		DryRun bool `json:"dry_run"`
	}{plan, dryRun}, table)
}
