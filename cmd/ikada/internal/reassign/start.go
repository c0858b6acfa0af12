package reassign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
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

A broker chooses the directory for a replica itself, so log_dirs, if the file has them,
must be "any", the broker's only directory, or the one that holds the replica now.

` + WaitHelp + `

JSON: {moves}, an array of {` + reassignmentFields + `}, without the partitions that are in place.`,
		Example: `  ikada reassign start moves.json --dry-run
  ikada reassign start moves.json --throttle 200MB --detach`,
		Args: cobra.ExactArgs(1),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "check the file and show the reassignments, but start none")
	mover := AddFlags(cmd, output.AddFlag(cmd))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		assignments, err := readFile(args[0], cmd.InOrStdin())
		if err != nil {
			return err
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			t, err := readTargets(ctx, c)
			if err != nil {
				return err
			}
			moves, err := reassignmentsFor(ctx, c, t, assignments)
			if err != nil {
				return err
			}
			show := func() error { return printReassignments(mover.printer, moves) }
			if *dryRun {
				return show()
			}
			started := slices.DeleteFunc(slices.Clone(moves), func(m admin.Reassignment) bool {
				return !mover.throttleGiven() && slices.Equal(m.To, t.of(partitionOf(m)))
			})
			return mover.run(ctx, c, started, moves, show)
		})
	}
	return cmd
}

func reassignmentsFor(ctx context.Context, c *client.Client, t targets, assignments []assignment) (moves []admin.Reassignment, err error) {
	dirs := logDirs{c, map[int32]kadm.DescribedLogDirs{}}
	for _, a := range assignments {
		if err := checkAssignment(ctx, t, dirs, a); err != nil {
			return nil, fmt.Errorf("cannot move %s: %w", a.Partition, err)
		}
		if from := t.of(a.Partition); !slices.Equal(from, a.replicas) {
			moves = append(moves, admin.Reassignment{Topic: a.Topic, Partition: a.Index, From: from, To: a.replicas})
		} else if m, moving := t.moving[a.Partition]; moving {
			moves = append(moves, m)
		}
	}
	return moves, nil
}

func checkAssignment(ctx context.Context, t targets, dirs logDirs, a assignment) error {
	if t.of(a.Partition) == nil {
		_, err := dirs.c.Choose(ctx, []string{a.Topic}, []int32{a.Index})
		return cmp.Or(err, errors.New("it has only just been created; try again"))
	}
	for i, id := range a.replicas {
		if _, err := client.Registered(t.status, id); err != nil {
			return err
		}
		if a.logDirs != nil && !strings.EqualFold(a.logDirs[i], anyLogDir) {
			if err := dirs.check(ctx, id, a.Partition, a.logDirs[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// logDirs asks each broker for its directories once.
type logDirs struct {
	c        *client.Client
	byBroker map[int32]kadm.DescribedLogDirs
}

// check accepts a log directory only if the broker would put the replica there anyway.
func (l logDirs) check(ctx context.Context, broker int32, p client.Partition, wanted string) (err error) {
	dirs, known := l.byBroker[broker]
	if !known {
		if dirs, err = l.c.Admin.DescribeBrokerLogDirs(ctx, broker, nil); err != nil {
			return fmt.Errorf("cannot get the directories of broker %d: %w", broker, err)
		}
		l.byBroker[broker] = dirs
	}
	dir, exists := dirs[path.Clean(wanted)]
	if !exists {
		return fmt.Errorf("broker %d has no directory %q; put %q in log_dirs", broker, wanted, anyLogDir)
	}
	if _, holds := dir.Topics[p.Topic][p.Index]; !holds && len(dirs) > 1 {
		return fmt.Errorf("broker %d chooses among its directories itself; put %q in log_dirs instead of %q", broker, anyLogDir, wanted)
	}
	return nil
}
