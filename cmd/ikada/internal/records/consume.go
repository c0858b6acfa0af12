package records

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/arguments"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

type consumeFlags struct {
	from, group, keySeparator      string
	last, count                    uint64
	follow, committed, uncommitted bool
	partitions                     []int32
	format                         *output.Choice
}

// Consume is `ikada consume`.
func Consume() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC",
		Short: "Print a topic's records",
		Long: `Print a topic's records, one per line, from the start up to where the topic ends now.
Records come in order within each partition. In text output, a null is printed as an empty
string, and control characters are escaped on a terminal but not in a pipe or file.

Records of aborted transactions are left out. A partition with an open transaction ends
at that transaction's first record, and the command says so on standard error.

A partition that is corrupt on every replica ends at the corrupt batch. The command reads
the others, unless it has --follow, and then fails with the partition and the offset. It
fails likewise if records that only the object store has do not come within --timeout;
with --follow it goes on waiting for them.

With --group the command joins that group, starts at its committed offsets where it has
any, and commits what it has printed.

` + operations.PositionForms + "\n\n" + jsonForm,
		Example: `  ikada consume orders
  ikada consume orders --last 10 --follow
  ikada consume orders --from 15m --key-separator :
  ikada consume orders --partition 3 --from 1500 --count 1 -o json
  ikada consume orders --group audit --follow`,
		Args: cobra.ExactArgs(1),
	}
	var f consumeFlags
	cluster := client.AddFlags(cmd)
	cmd.ValidArgsFunction = cluster.Complete(operations.Topics)
	cmd.Flags().StringVar(&f.from, "from", "start", "the `POSITION` to start at; end implies --follow")
	cmd.Flags().Uint64Var(&f.last, "last", 0, "start `N` offsets before the end of each partition")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "wait for new records until interrupted")
	cmd.Flags().BoolVar(&f.committed, "read-committed", true, "leave out aborted transactions, and end before the first open one")
	cmd.Flags().BoolVar(&f.uncommitted, "read-uncommitted", false, "print the records of aborted and open transactions too")
	cmd.Flags().Uint64VarP(&f.count, "count", "n", 0, "stop after `N` records")
	cmd.Flags().Int32SliceVarP(&f.partitions, "partition", "p", nil, "read only these `PARTITIONS`")
	cmd.Flags().StringVarP(&f.group, "group", "g", "", "read as a member of `GROUP`")
	cmd.Flags().StringVarP(&f.keySeparator, "key-separator", "K", "", "print the key and `TEXT` before each value; \\t is a tab")
	f.format = output.AddChoice(cmd, "output", "o", "format of the records", "text", "json")
	arguments.AllowBlank(cmd, "key-separator")
	cmd.MarkFlagsMutuallyExclusive("read-committed", "read-uncommitted")
	cmd.MarkFlagsMutuallyExclusive("from", "last")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("from", client.CompletePosition), cmd.RegisterFlagCompletionFunc("group", cluster.Complete(operations.Groups))))
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		r, err := f.reader(ctx, cmd, c, args[0])
		if err != nil {
			return err
		}
		untilSignal, release := client.UntilSignal(cmd.Context())
		defer release()
		return explainStall(ctx, c, r.topic, r.group, r.run(untilSignal))
	})
	return cmd
}

func (f *consumeFlags) position(cmd *cobra.Command) (operations.Position, error) {
	if cmd.Flags().Changed("last") {
		return operations.Last(int64(min(f.last, math.MaxInt64))), nil
	}
	position, err := operations.ParsePosition(f.from, time.Now())
	if err != nil {
		return position, fmt.Errorf("--from %w", err)
	}
	f.follow = f.follow || position == operations.End
	return position, nil
}

func (f *consumeFlags) reader(ctx context.Context, cmd *cobra.Command, c *client.Client, name string) (*reader, error) {
	position, err := f.position(cmd)
	if err != nil {
		return nil, err
	}
	json := f.format.String() == "json"
	if json && f.keySeparator != "" {
		return nil, errors.New("--key-separator is for text; JSON always has the key")
	}
	f.committed = f.committed && !f.uncommitted
	position.Stable = f.committed
	topic, spans, err := c.Locate(ctx, name, f.partitions, position)
	if err != nil {
		return nil, explainStall(ctx, c, topic, "", err)
	}
	if !f.follow {
		output.Report(cmd.ErrOrStderr(), heldBack(name, spans))
	}
	if f.group != "" {
		c.AwaitFencing(ctx)
		committed, err := c.Committed(ctx, f.group)
		if err != nil {
			return nil, explainStall(ctx, c, topic, f.group, err)
		}
		if len(committed) == 0 && isShareGroup(ctx, c, f.group) {
			return nil, fmt.Errorf("group %q is a share group, which this command cannot join; leave out --group to read the topic without taking its records", f.group)
		}
		if len(committed[name]) > 0 && (cmd.Flags().Changed("from") || cmd.Flags().Changed("last")) {
			output.Report(cmd.ErrOrStderr(), fmt.Errorf("group %q carries on from its committed offsets; 'ikada group seek' moves them", f.group))
		}
	}
	if !cmd.Flags().Changed("count") {
		f.count = math.MaxUint64
	}
	return &reader{
		cluster: c, topic: topic, group: f.group, follow: f.follow, committed: f.committed, remaining: f.count, cursors: newCursors(spans),
		printer: newRecordPrinter(cmd.OutOrStdout(), json, separator(f.keySeparator)), warnings: cmd.ErrOrStderr(), corrupt: newCorruptPartitions(),
		storageErrors: map[int32]int64{},
	}, nil
}

func isShareGroup(ctx context.Context, c *client.Client, name string) bool {
	g := c.Ikada.Groups(ctx, name)[name]
	return g.Err == nil && g.Type == admin.ShareGroup
}

// heldBack warns about the partitions that end early because of an open transaction, so that a partial
// copy is not taken for a whole one.
func heldBack(topic string, spans map[int32]operations.Span) error {
	var notes []error
	for _, partition := range slices.Sorted(maps.Keys(spans)) {
		if span := spans[partition]; span.End < span.HighWatermark {
			notes = append(notes, fmt.Errorf("partition %d of %q has an open transaction at offset %d, so the %d offset(s) from there on are not read; "+
				"--follow waits for it, and --read-uncommitted does not", partition, topic, span.End, span.HighWatermark-span.End))
		}
	}
	return output.FirstErrors(notes)
}
