package reassign

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

func cancelCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel [TOPIC]",
		Short: "Cancel reassignments in progress",
		Long: `Cancel reassignments in progress: those of a topic, those that a file describes, or all of
them. The partitions go back to their original replicas. Completed reassignments are not
undone. With --file, a reassignment whose target differs from the file's is left running,
and the moves to the directories in its log_dirs are cancelled too.

JSON: {moves}, an array of {` + reassignmentFields + `}, one for each reassignment that was cancelled.
Any cancelled moves between directories are in dir_moves, as for 'ikada reassign start'.`,
		Example: `  ikada reassign cancel orders --partition 0,1
  ikada reassign cancel --file moves.json
  ikada reassign cancel --all`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	partitions := cmd.Flags().Int32SliceP("partition", "p", nil, "only these `PARTITIONS` of the topic")
	name := cmd.Flags().String("file", "", "the reassignments in this `FILE`, as given to start")
	all := cmd.Flags().Bool("all", false, "every reassignment in the cluster")
	printer := output.AddFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("file", "all")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if (len(args) > 0) == (*all || *name != "") {
			return errors.New("say which reassignments to cancel with one of a topic, --file and --all")
		}
		chosen, err := c.Choose(ctx, args, *partitions)
		var assignments []assignment
		if err == nil && *name != "" {
			assignments, err = readFile(*name, cmd.InOrStdin())
			for _, a := range assignments {
				chosen.Add(a.Topic, a.Index)
			}
		}
		if err != nil {
			return err
		}
		status, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		moving := slices.DeleteFunc(status.Reassigning, func(p admin.ReassignmentProgress) bool { return !*all && !chosen.Lookup(p.Topic, p.Partition) })
		moving, others := describedBy(assignments, moving)
		output.Report(cmd.ErrOrStderr(), others)
		cancelled, err := cancel(ctx, c, moving)
		dirMoves, dirErr := cancelDirMoves(ctx, c, assignments)
		if err = errors.Join(err, dirErr); len(cancelled)+len(dirMoves) == 0 && err == nil {
			output.Report(cmd.ErrOrStderr(), errors.New("no such reassignment is in progress"))
		}
		output.Report(cmd.ErrOrStderr(), willResume(status, cancelled))
		return errors.Join(err, printReassignments(printer, cancelled, dirMoves...))
	})
	return cmd
}

// describedBy returns the reassignments whose targets match the file's. Those with other targets were
// started by something else, and are named in the warning.
func describedBy(assignments []assignment, moving []admin.ReassignmentProgress) (described []admin.ReassignmentProgress, warning error) {
	targets := map[operations.Partition][]int32{}
	for _, a := range assignments {
		targets[a.Partition] = a.replicas
	}
	var others []error
	for _, p := range moving {
		if target, listed := targets[partitionOf(p.Reassignment)]; listed && !slices.Equal(target, p.To) {
			others = append(others, fmt.Errorf("%s is moving to %v, not to the file's %v, and goes on; name its topic to cancel it", partitionOf(p.Reassignment), p.To, target))
		} else {
			described = append(described, p)
		}
	}
	return described, output.FirstErrors(others)
}

func cancel(ctx context.Context, c *client.Client, moving []admin.ReassignmentProgress) (cancelled []admin.Reassignment, err error) {
	var request kadm.AlterPartitionAssignmentsReq
	for _, m := range moving {
		request.CancelAssign(m.Topic, m.Partition)
	}
	responses, err := c.Admin.AlterPartitionAssignments(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("cannot cancel the reassignments: %w", err)
	}
	var errs []error
	for _, m := range moving {
		if r := responses[m.Topic][m.Partition]; r.Err == nil {
			cancelled = append(cancelled, m.Reassignment)
		} else if !errors.Is(r.Err, kerr.NoReassignmentInProgress) {
			errs = append(errs, fmt.Errorf("cannot cancel the reassignment of %s: %w", partitionOf(m.Reassignment), operations.BrokerError(r.Err, r.ErrMessage)))
		}
	}
	return cancelled, output.FirstErrors(errs)
}

// willResume warns about cancelled reassignments that the controller will start again, because their
// broker is being decommissioned.
func willResume(status admin.Status, cancelled []admin.Reassignment) (warning error) {
	for _, broker := range status.Brokers {
		if broker.Draining && slices.ContainsFunc(cancelled, func(m admin.Reassignment) bool { return slices.Contains(m.From, broker.ID) }) {
			warning = errors.Join(warning, fmt.Errorf("broker %d is draining, so its replicas will move again; 'ikada broker decommission %[1]d --cancel' stops that", broker.ID))
		}
	}
	return warning
}
