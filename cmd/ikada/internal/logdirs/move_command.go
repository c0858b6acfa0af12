package logdirs

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
)

// moveHelp is the part of the help text that the commands which start moves share.
const moveHelp = `The replicas stay in use while they are copied. The command waits for them, with a progress
bar on a terminal. If you interrupt it or restart the broker, the moves continue, and you
can run the command again. The broker setting replica.alter.log.dirs.io.max.bytes.per.second
limits their rate.

JSON: {moves}, an array of {` + MoveFields + `}. With --cancel,
these are the moves that were cancelled.`

// mover runs moves as a command's flags say.
type mover struct {
	cmd                    *cobra.Command
	printer                output.Printer
	dryRun, detach, cancel bool
}

func addMoveFlags(cmd *cobra.Command, cancelUsage string) *mover {
	m := &mover{cmd: cmd, printer: output.AddFlag(cmd)}
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "show the moves, but start none")
	cmd.Flags().BoolVar(&m.detach, "detach", false, "return once the moves have started")
	cmd.Flags().BoolVar(&m.cancel, "cancel", false, cancelUsage)
	cmd.MarkFlagsMutuallyExclusive("dry-run", "detach", "cancel")
	return m
}

// run prints the moves only once they have started, so that an error is not hidden below a long table.
func (m *mover) run(ctx context.Context, c *client.Client, moves []Move) error {
	if !m.dryRun {
		if err := Start(ctx, c, moves); err != nil {
			return err
		}
	}
	if err := printMoves(m.printer, moves); err != nil || m.dryRun || m.detach {
		return err
	}
	return Follow(m.cmd, c, moves)
}

// cancelWhere cancels and prints the broker's moves that meet the condition.
func (m *mover) cancelWhere(ctx context.Context, c *client.Client, dirs *Dirs, chosen func(Move) bool) error {
	var moves []Move
	for _, p := range dirs.partitions() {
		if move, moving := dirs.InProgress(p); moving && chosen(move) {
			moves = append(moves, move)
		}
	}
	if err := Cancel(ctx, c, moves); err != nil {
		return err
	}
	return printMoves(m.printer, moves)
}

func moveCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move ID TOPIC",
		Short: "Move a topic's replicas to another of a broker's directories",
		Long:  "Move a broker's replicas of a topic to the log directory that --to names.\n\n" + moveHelp,
		Example: `  ikada broker dirs move 1 orders --to /disk2/ikada
  ikada broker dirs move 1 orders --partition 0,3 --to /disk2/ikada --detach
  ikada broker dirs move 1 orders --cancel`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeBrokerThen(cluster, cluster.Complete(operations.Topics)),
	}
	partitions := cmd.Flags().Int32SliceP("partition", "p", nil, "only these `PARTITIONS` of the topic")
	to := cmd.Flags().String("to", "", "the `DIRECTORY`, as 'ikada broker dirs list' shows it")
	_ = cmd.RegisterFlagCompletionFunc("to", completeDir(cluster)) // It fails only for an unknown flag.
	m := addMoveFlags(cmd, "cancel the moves of these replicas; those that have moved do not move back")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if m.cancel == (*to != "") {
			return errors.New("give either --to with a directory, or --cancel")
		}
		_, dirs, err := readRunning(ctx, c, args[0])
		if err != nil {
			return err
		}
		chosen, err := c.Choose(ctx, args[1:], *partitions)
		if err != nil {
			return err
		}
		if m.cancel {
			return m.cancelWhere(ctx, c, dirs, func(move Move) bool { return chosen.Lookup(move.Topic, move.Index) })
		}
		var moves []Move
		held := 0
		for _, index := range chosen.Sorted()[0].Partitions {
			p := operations.Partition{Topic: chosen.Topics()[0], Index: index}
			if _, holds := dirs.current[p]; !holds && len(*partitions) > 0 {
				return fmt.Errorf("broker %d has no replica of %s that is online", dirs.broker, p)
			} else if !holds {
				continue
			}
			planned, err := dirs.Plan(p, *to)
			if err != nil {
				return err
			}
			moves, held = append(moves, planned...), held+1
		}
		if held == 0 {
			return fmt.Errorf("broker %d has no replica of topic %q that is online", dirs.broker, args[1])
		}
		return m.run(ctx, c, moves)
	})
	return cmd
}
