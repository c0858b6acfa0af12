package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Consume is `ikada consume`.
func Consume() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC...",
		Short: "Print or search the records of topics",
		Long: `Print the records of topics, one per line, from the start up to where each ends now.
Records come in order within each partition. On a terminal, control characters are escaped
and a null is marked. In a pipe or file the bytes are exact, and a null is an empty string
unless --null or -o json is given.

Records of aborted transactions are left out. A partition with an open transaction ends
at that transaction's first record, and the command says so on standard error.

A partition that is offline does not hold up the others. The command warns of it, waits
for it as long as --timeout, and then fails with its name. It fails likewise if records that
only the object store has do not come in that time. With --follow it goes on waiting for both.
A partition that is corrupt on every replica ends at the corrupt batch. The command reads
the others, unless it has --follow, and then fails with the partition and the offset.

With --group the command joins that group, starts at its committed offsets where it has
any, and commits what it has printed.

` + operations.PositionForms + " The record at --until is the first that is not read.\n\n" + templateForms + "\n\n" + jsonForm,
		Example: `  ikada consume orders
  ikada consume orders --last 10 --follow
  ikada consume orders --from 15m --key-separator :
  ikada consume orders payments --from 2h --until 1h --grep 4711 -o json
  ikada consume accounts --key ann --format %p/%o:%v{quoted}
  ikada consume orders --partition 3 --from 1500 --count 1 -o json
  ikada consume orders --group audit --follow`,
		Args: cobra.MinimumNArgs(1),
	}
	var f consumeFlags
	cluster := client.AddFlags(cmd)
	cmd.ValidArgsFunction = cluster.Complete(operations.Topics)
	f.add(cmd)
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("from", client.CompletePosition), cmd.RegisterFlagCompletionFunc("group", cluster.Complete(operations.Groups))))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if i := slices.IndexFunc(args, func(name string) bool { return strings.Contains(name, "%") }); i >= 0 && f.follow {
			return fmt.Errorf("%.100q is no topic; unlike in kcat, -f means --follow, and a template goes after --format", args[i])
		}
		r, err := f.reader(cmd)
		if err != nil {
			return err
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			r.cluster = c
			partitions, err := f.lookUp(ctx, cmd, r, slices.Compact(slices.Sorted(slices.Values(args))))
			if err == nil {
				untilSignal, release := client.UntilSignal(cmd.Context())
				defer release()
				err = r.run(untilSignal, partitions)
			}
			return explainStall(ctx, c, r.topics, r.group, err)
		})
	}
	return cmd
}

// lookUp gives the reader its topics, and returns the partitions to read.
func (f *consumeFlags) lookUp(ctx context.Context, cmd *cobra.Command, r *reader, names []string) (partitions []operations.Partition, err error) {
	for _, name := range names {
		if r.topics[name], err = r.cluster.Topic(ctx, name); err != nil {
			return nil, err
		}
		indexes, err := operations.Partitions(r.topics[name], f.partitions)
		if err != nil {
			return nil, err
		}
		for _, index := range indexes {
			partitions = append(partitions, operations.Partition{Topic: name, Index: index})
		}
	}
	if f.group == "" {
		return partitions, nil
	}
	r.cluster.AwaitFencing(ctx)
	committed, err := r.cluster.Committed(ctx, f.group)
	if err != nil {
		return nil, err
	}
	if len(committed) == 0 && isShareGroup(ctx, r.cluster, f.group) {
		return nil, fmt.Errorf("group %q is a share group, which this command cannot join; leave out --group to read the topic without taking its records", f.group)
	}
	hasCommitted := slices.ContainsFunc(names, func(name string) bool { return len(committed[name]) > 0 })
	if hasCommitted && (cmd.Flags().Changed("from") || cmd.Flags().Changed("last")) {
		output.Report(cmd.ErrOrStderr(), fmt.Errorf("group %q carries on from its committed offsets; 'ikada group seek' moves them", f.group))
	}
	return partitions, nil
}

func isShareGroup(ctx context.Context, c *client.Client, name string) bool {
	g := c.Ikada.Groups(ctx, name)[name]
	return g.Err == nil && g.Type == admin.ShareGroup
}
