package reassign

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/inputfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/logdirs"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

func startCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start FILE",
		Short: "Move partitions to the brokers that a file gives",
		Long: `Move partitions to the brokers that a file gives, and make the first of each list the
leader. The file has the format of kafka-reassign-partitions and may be up to 64 MiB; give -
to read standard input. The whole file is checked first, and nothing starts if an entry is
wrong. Reassignments are then submitted 10,000 at a time, so the cluster may accept one
batch and refuse a later one. A partition that is already moving to those brokers keeps its
throttle unless --throttle is given. The throttle is removed when the reassignments
complete.

If an entry has log_dirs, each replica is created in that directory of its broker, or moves
there as with 'ikada broker dirs move'. With "any", the broker chooses. --throttle does not
apply to these moves. A broker that restarts before it has created the replica forgets the
directory; if you gave --detach, run the command again.

` + WaitHelp + `

JSON: {moves}, an array of {` + reassignmentFields + `}, without the partitions that are in place.
If log_dirs calls for any, there is also dir_moves, an array of
{` + logdirs.MoveFields + `}.`,
		Example: `  ikada reassign start moves.json --dry-run
  ikada reassign start moves.json --throttle 200MB --detach`,
		Args: cobra.ExactArgs(1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "check the file and show the reassignments, but start none")
	runner := AddFlags(cmd, output.AddFlag(cmd))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		assignments, err := inputfile.Parse(args[0], cmd.InOrStdin(), parseFile)
		if err != nil {
			return err
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			t, err := clusterops.ReadTargets(ctx, c.Cluster)
			if err != nil {
				return err
			}
			moves, err := reassignmentsFor(ctx, c, t, assignments)
			if err != nil {
				return err
			}
			dirMoves, err := dirMovesFor(ctx, c, assignments)
			if err != nil {
				return err
			}
			if len(moves)+len(dirMoves) == 0 {
				output.Report(cmd.ErrOrStderr(), errors.New("every partition is already where the file puts it"))
			}
			show := func() error { return printReassignments(runner.printer, moves, dirMoves...) }
			if *dryRun {
				return show()
			}
			// These go first, so that a new replica is created in its directory.
			if err := logdirs.Start(ctx, c, dirMoves); err != nil {
				return err
			}
			started := slices.DeleteFunc(slices.Clone(moves), func(m clusterops.Move) bool {
				return !runner.throttleGiven() && slices.Equal(m.To, t.Of(m.Partition))
			})
			if err := runner.run(ctx, c, started, moves, show); err != nil || runner.detach || len(dirMoves) == 0 {
				return err
			}
			return runner.awaitDirs(ctx, c, dirMoves)
		})
	}
	return cmd
}

func reassignmentsFor(ctx context.Context, c *client.Client, t clusterops.Targets, assignments []assignment) (moves []clusterops.Move, _ error) {
	for _, a := range assignments {
		move, err := t.MoveTo(ctx, c.Cluster, a.Partition, a.replicas)
		if err != nil {
			return nil, err
		}
		moves = append(moves, move...)
	}
	return moves, nil
}
