package group

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/confirm"
	"github.com/ikada-io/ikada/cmd/ikada/internal/inputfile"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

func offsetsCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offsets",
		Short: "Export, import and delete a group's offsets",
		Example: `  ikada group offsets export billing > billing.json
  ikada group offsets import billing billing.json`,
	}
	cmd.AddCommand(exportCommand(cluster), importCommand(cluster), deleteOffsetsCommand(cluster))
	return cmd
}

const exportFields = `{group, share, offsets}. offsets is an array of {topic, partition, offset,
metadata}. share is left out unless it is true, and metadata if it is empty.`

func exportCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export GROUP",
		Short: "Write a group's offsets as JSON",
		Long: `Write a group's committed offsets, or a share group's start offsets, to standard output in
the form that 'ikada group offsets import' takes. The group may have members. Topics that
you may not describe are left out, with a warning.

JSON: ` + exportFields,
		Example:           `  ikada group offsets export billing > billing.json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		export, warnings, err := groups.ExportOffsets(ctx, c.Cluster, args[0])
		if err != nil {
			return err
		}
		output.Report(cmd.ErrOrStderr(), errors.Join(warnings...))
		encoder := output.NewJSONEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(export)
	})
	return cmd
}

func importCommand(cluster *client.Flags) *cobra.Command {
	var from string
	var clamp, dryRun bool
	cmd := &cobra.Command{
		Use:   "import GROUP FILE",
		Short: "Commit a group's offsets from a file",
		Long: `Commit the offsets in FILE, or with - those on standard input, for a group. The group must
have no members. It need not exist yet, nor be the one that the offsets came from. Its
offsets in other partitions stay as they are.

FILE is what 'ikada group offsets export' writes, or the CSV of kafka-consumer-groups.sh
--reset-offsets --export: lines of ` + csvForms + `.
From a file with several groups, the lines of GROUP are taken, or those of --from-group.

Nothing is committed unless every partition exists, you may read every topic, and every
offset is within its log.

JSON: ` + planFields,
		Example: `  ikada group offsets import billing billing.json --dry-run
  ikada group offsets export billing | ikada group offsets import billing-v2 -
  ikada group offsets import billing from-kafka.csv --clamp`,
		Args: cobra.ExactArgs(2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return cluster.Complete(operations.Groups)(cmd, args, prefix)
		},
	}
	cmd.Flags().StringVar(&from, "from-group", "", "take the lines of this `GROUP` from a file with several")
	cmd.Flags().BoolVar(&clamp, "clamp", false, "move an offset that is outside its log to the log's start or end")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "check and show the new offsets, but do not commit them")
	printer := output.AddFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var export groups.Export
		if _, confirmed := confirm.Confirmed[groups.Plan](cmd.Context()); !confirmed {
			all, err := inputfile.Parse(args[1], cmd.InOrStdin(), parseFile)
			if err != nil {
				return err
			}
			if export, err = all.choose(from, args[0]); err != nil {
				return err
			}
		}
		return cluster.Run(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			return commitAndPrint(ctx, c, cmd, printer, dryRun, func() (groups.Plan, error) {
				plan, err := groups.PlanImport(ctx, c.Cluster, args[0], export, clamp)
				if err == nil && dryRun {
					err = plan.CheckRights(ctx, c.Cluster)
				}
				return plan, withHint(err, importHints)
			})
		})
	}
	return cmd
}

var importHints = map[groups.Cause]string{
	groups.OutsideLog: "--clamp moves such offsets to the start or the end",
	groups.NeedsShare: "first create it with 'ikada group seek --share', or for a classic group unset them with 'ikada group config'",
	groups.NotShare:   `to give it these offsets all the same, remove "share" from the file`,
}

func deleteOffsetsCommand(cluster *client.Flags) *cobra.Command {
	var topics []string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "delete GROUP --topic TOPIC",
		Short: "Delete a group's offsets in some topics",
		Long: `Delete a group's offsets in some topics, for example in one that it no longer reads and
whose lag would otherwise grow. The group may have members, as long as none reads those
topics. A share group must have no members. Nothing is deleted if the group has no offsets
in one of the topics. With -o json, the output can be imported to undo the deletion.

JSON: ` + exportFields,
		Example:           `  ikada group offsets delete billing --topic orders-v1`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	cmd.Flags().StringSliceVarP(&topics, "topic", "t", nil, "the `TOPICS` whose offsets are deleted")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the offsets, but do not delete them")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("topic"), cmd.RegisterFlagCompletionFunc("topic", cluster.Complete(operations.Topics))))
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		deleted, err := groups.DeleteOffsets(ctx, c.Cluster, args[0], dryRun, topics...)
		if err != nil {
			return err
		}
		if dryRun {
			output.ReportDryRun(cmd, "this is a dry run: nothing is changed", "")
		}
		table := output.NewTable("TOPIC", "PARTITION", "OFFSET")
		for _, o := range deleted.Offsets {
			table.Add(o.Topic, o.Partition, o.Offset)
		}
		return printer.Print(deleted, table)
	})
	return cmd
}
