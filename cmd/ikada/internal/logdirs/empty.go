package logdirs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations"
)

// replicaWeight is added to the size of each replica in choosing its directory, so that empty replicas
// are spread out too.
const replicaWeight = 1 << 20

func emptyCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "empty ID DIRECTORY",
		Short: "Move every replica out of one of a broker's directories",
		Long: `Cordon a log directory, so that it gets no new replicas, and move each of its replicas to
the broker's directory with the most free space. You can then remove it from log.dirs and
restart the broker. If it holds the broker's copy of the cluster's metadata, which cannot move
while the broker runs, the command says how to move that too.

` + moveHelp,
		Example: `  ikada broker dirs empty 1 /disk1/ikada --dry-run
  ikada broker dirs empty 1 /disk1/ikada
  ikada broker dirs empty 1 /disk1/ikada --cancel`,
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeBrokerThen(cluster, completeDir(cluster)),
	}
	m := addMoveFlags(cmd, "cancel the moves, and let the directory take replicas again")
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		broker, dirs, err := readRunning(ctx, c, args[0])
		if err != nil {
			return err
		}
		dir, err := dirs.find(args[1])
		if err != nil {
			return err
		}
		if !m.cancel {
			return m.empty(ctx, c, broker, dirs, dir.Dir)
		}
		if err := dirs.setCordoned(ctx, c, dir.Dir, false); err != nil {
			return err
		}
		return m.cancelWhere(ctx, c, dirs, func(move Move) bool { return move.From == dir.Dir })
	})
	return cmd
}

func (m *mover) empty(ctx context.Context, c *client.Client, broker admin.Broker, dirs *Dirs, path string) error {
	moves, err := dirs.planEmptying(broker, path)
	if err == nil && !m.dryRun {
		// The plan is made again, for the replicas that arrived before the cordon.
		if err = dirs.setCordoned(ctx, c, path, true); err == nil {
			moves, err = replanEmptying(ctx, c, broker, path)
		}
	}
	if err == nil {
		err = m.run(ctx, c, moves)
	}
	if err != nil || m.dryRun || m.detach {
		return err
	}
	// A replica that was being created or swapped just then is in no plan yet.
	for {
		if moves, err = replanEmptying(ctx, c, broker, path); err != nil || len(moves) == 0 {
			break
		}
		if err := Start(ctx, c, moves); err != nil {
			return err
		}
		if err := Follow(m.cmd, c, moves); err != nil {
			return err
		}
	}
	if err == nil {
		output.Report(m.cmd.ErrOrStderr(), nextStep(broker, path))
	}
	return err
}

// replanEmptying plans from the broker's present state. It has the whole timeout, as Start has.
func replanEmptying(ctx context.Context, c *client.Client, broker admin.Broker, path string) ([]Move, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Timeout)
	defer cancel()
	dirs, err := Read(ctx, c, broker.ID)
	if err != nil {
		return nil, err
	}
	if dir, err := dirs.find(path); err != nil {
		return nil, err
	} else if !dir.IsCordoned {
		return nil, fmt.Errorf("the emptying of %s on broker %d was cancelled", path, broker.ID)
	}
	return dirs.planEmptying(broker, path)
}

func nextStep(broker admin.Broker, path string) error {
	if reported(broker, path).HoldsMetadata {
		return fmt.Errorf("%s has no replicas left, but it holds the metadata of broker %d; to give it up, stop the broker, "+
			"move %[1]s/__cluster_metadata* into another of its log directories (or into a new metadata.log.dir, if that setting names this one), "+
			"remove %[1]s from log.dirs and start the broker", path, broker.ID)
	}
	return fmt.Errorf("%s has no replicas left; you can remove it from the log.dirs of broker %d, and restart the broker", path, broker.ID)
}

// planEmptying returns the moves that leave nothing in a directory. A replica that is already moving out
// keeps its target, and one that is moving in stays where it is.
func (d *Dirs) planEmptying(broker admin.Broker, path string) (moves []Move, err error) {
	free := map[string]int64{}
	var targets []string
	for _, dir := range d.byPath.Sorted() {
		if dir.Dir != path && dir.Err == nil && !dir.IsCordoned && reported(broker, dir.Dir).State == "online" {
			targets, free[dir.Dir] = append(targets, dir.Dir), dir.UsableBytes
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("broker %d has no other directory that is online and not cordoned; "+
			"add one to its log.dirs, or move its replicas to other brokers with 'ikada broker decommission %[1]d'", d.broker)
	}
	var unplanned []operations.Partition
	for _, p := range d.partitions() {
		replica := d.current[p]
		switch future, moving := d.futures[p]; {
		case future.Dir == path:
			moves = append(moves, d.moveTo(p, replica.Dir))
		case moving:
			if free[future.Dir] -= replica.Size - future.Size; replica.Dir == path {
				moves = append(moves, d.moveTo(p, future.Dir))
			}
		case replica.Dir == path:
			unplanned = append(unplanned, p)
		}
	}
	slices.SortStableFunc(unplanned, func(a, b operations.Partition) int { return cmp.Compare(d.current[b].Size, d.current[a].Size) })
	for _, p := range unplanned {
		target, size := slices.MaxFunc(targets, func(a, b string) int { return cmp.Compare(free[a], free[b]) }), d.current[p].Size
		if free[target] < size {
			return nil, fmt.Errorf("the other directories of broker %d have no room for the %s in %s; "+
				"free some space, add a directory, or move replicas to other brokers with 'ikada reassign'", d.broker, output.Bytes(d.byPath[path].Size()), path)
		}
		free[target] -= size + min(replicaWeight, (free[target]-size)/int64(len(unplanned)))
		moves = append(moves, d.moveTo(p, target))
	}
	slices.SortFunc(moves, func(a, b Move) int { return a.Compare(b.Partition) })
	return moves, nil
}

// setCordoned changes the broker's cordoned.log.dirs, and waits until the broker has the new value.
func (d *Dirs) setCordoned(ctx context.Context, c *client.Client, path string, cordoned bool) error {
	if d.byPath[path].IsCordoned == cordoned {
		return nil
	}
	if err := requireLevel(ctx, c); err != nil {
		return err
	}
	var paths []string
	for _, dir := range d.byPath.Sorted() {
		if dir.IsCordoned != (dir.Dir == path) {
			paths = append(paths, dir.Dir)
		}
	}
	// Even an empty list is set, because it must override one in the broker's file.
	edit := kadm.AlterConfig{Op: kadm.SetConfig, Name: config.CordonedLogDirsKey, Value: new(strings.Join(paths, ","))}
	responses, err := c.Admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{edit}, d.broker)
	for _, response := range responses {
		err = cmp.Or(err, operations.BrokerError(response.Err, response.ErrMessage))
	}
	if err != nil {
		return fmt.Errorf("cannot change %s on broker %d: %w", config.CordonedLogDirsKey, d.broker, err)
	}
	return nil
}
