package reassign

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/inputfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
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
			assignments, err = inputfile.Parse(*name, cmd.InOrStdin(), parseFile)
			for _, a := range assignments {
				chosen.Add(a.Topic, a.Index)
			}
		}
		if err != nil {
			return err
		}
		status, err := c.Ikada.QuickStatus(ctx)
		if err != nil {
			return err
		}
		moving, others := describedBy(assignments, clusterops.InProgress(status, chosen))
		output.Report(cmd.ErrOrStderr(), others)
		cancelled, refusals, err := clusterops.Cancel(ctx, c.Cluster, moving)
		dirMoves, dirErr := cancelDirMoves(ctx, c, assignments)
		if err = errors.Join(err, output.FirstErrors(refusals), dirErr); len(cancelled)+len(dirMoves) == 0 && err == nil {
			output.Report(cmd.ErrOrStderr(), errors.New("no such reassignment is in progress"))
		}
		output.Report(cmd.ErrOrStderr(), clusterops.WillResume(status, cancelled))
		return errors.Join(err, printReassignments(printer, cancelled, dirMoves...))
	})
	return cmd
}

// describedBy returns the reassignments whose targets match the file's. Those with other targets were
// started by something else, and are named in the warning.
func describedBy(assignments []assignment, moving []clusterops.Move) (described []clusterops.Move, warning error) {
	targets := map[operations.Partition][]int32{}
	for _, a := range assignments {
		targets[a.Partition] = a.replicas
	}
	var others []error
	for _, p := range moving {
		if target, listed := targets[p.Partition]; listed && !slices.Equal(target, p.To) {
			others = append(others, fmt.Errorf("%s is moving to %v, not to the file's %v, and goes on; name its topic to cancel it", p.Partition, p.To, target))
		} else {
			described = append(described, p)
		}
	}
	return described, output.FirstErrors(others)
}
