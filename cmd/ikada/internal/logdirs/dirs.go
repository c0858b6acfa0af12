// Package logdirs has the `ikada broker dirs` commands. It also moves replicas between a broker's log
// directories on behalf of `ikada reassign`.
package logdirs

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Command is `ikada broker dirs`.
func Command(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dirs",
		Short: "List a broker's log directories, and move replicas between them",
		Example: `  ikada broker dirs list
  ikada broker dirs move 1 orders --to /disk2/ikada
  ikada broker dirs empty 1 /disk1/ikada`,
	}
	cmd.AddCommand(listCommand(cluster), moveCommand(cluster), emptyCommand(cluster))
	return cmd
}

// Dirs is the log directories of one broker, with what they held at one moment.
type Dirs struct {
	broker int32
	byPath kadm.DescribedLogDirs
	// current has the broker's replicas, and futures the copies of those that are moving.
	current, futures map[operations.Partition]kadm.DescribedLogDirPartition
}

// Read asks a broker for its directories.
func Read(ctx context.Context, c *client.Client, broker int32) (*Dirs, error) {
	described, err := c.Admin.DescribeBrokerLogDirs(ctx, broker, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot get the directories of broker %d: %w", broker, err)
	}
	return newDirs(broker, described), nil
}

func newDirs(broker int32, described kadm.DescribedLogDirs) *Dirs {
	d := &Dirs{broker, described, map[operations.Partition]kadm.DescribedLogDirPartition{}, map[operations.Partition]kadm.DescribedLogDirPartition{}}
	described.EachPartition(func(replica kadm.DescribedLogDirPartition) {
		if p := (operations.Partition{Topic: replica.Topic, Index: replica.Partition}); replica.IsFuture {
			d.futures[p] = replica
		} else {
			d.current[p] = replica
		}
	})
	return d
}

// readRunning is Read for a broker whose ID a user has typed.
func readRunning(ctx context.Context, c *client.Client, id string) (admin.Broker, *Dirs, error) {
	broker, err := c.BrokerNamed(ctx, id)
	if err != nil {
		return broker, nil, err
	}
	if broker.State == operations.Fenced {
		return broker, nil, fmt.Errorf("broker %d is down", broker.ID)
	}
	dirs, err := Read(ctx, c, broker.ID)
	return broker, dirs, err
}

// find looks up a directory whose path a user has typed, and fails unless it is online.
func (d *Dirs) find(typed string) (kadm.DescribedLogDir, error) {
	dir, exists := d.byPath[path.Clean(typed)]
	if !exists {
		return dir, fmt.Errorf("broker %d has no directory %q; it has %s", d.broker, typed, strings.Join(slices.Sorted(maps.Keys(d.byPath)), ", "))
	}
	if dir.Err != nil {
		return dir, fmt.Errorf("the directory %s of broker %d is offline; 'ikada cluster health' says why, and what to do", dir.Dir, d.broker)
	}
	return dir, nil
}

// partitions lists, in order, the partitions of which the broker has a replica.
func (d *Dirs) partitions() []operations.Partition {
	return slices.SortedFunc(maps.Keys(d.current), operations.Partition.Compare)
}

// destination returns the directory that a replica is moving to, or else the one that it is in.
func (d *Dirs) destination(p operations.Partition) string {
	if future, moving := d.futures[p]; moving {
		return future.Dir
	}
	return d.current[p].Dir
}

// reported returns what the cluster's metadata says of a broker's directory.
func reported(broker admin.Broker, path string) admin.LogDir {
	if i := slices.IndexFunc(broker.LogDirs, func(dir admin.LogDir) bool { return dir.Path == path }); i >= 0 {
		return broker.LogDirs[i]
	}
	return admin.LogDir{Path: path, State: "online"}
}

// completeBrokerThen offers a broker's ID as the first argument, and leaves the second to next.
func completeBrokerThen(cluster *client.Flags, next cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return cluster.Complete(operations.Brokers)(cmd, args, prefix)
		}
		return next(cmd, args, prefix)
	}
}

// completeDir offers the directories of the broker that the first argument names.
func completeDir(cluster *client.Flags) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return cluster.Offer(cmd, prefix, func(ctx context.Context, c *client.Client) ([]string, error) {
			_, dirs, err := readRunning(ctx, c, args[0])
			if err != nil {
				return nil, err
			}
			return slices.Sorted(maps.Keys(dirs.byPath)), nil
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
