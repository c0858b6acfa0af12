package topic

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/confirm"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

func trimCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trim TOPIC --before POSITION",
		Short: "Delete a topic's oldest records",
		Long: `Delete the records before a position, in every partition or in those of --partition. The
other records keep their offsets. A group that has not yet read the deleted records goes
where its auto.offset.reset says. A topic that is only compacted, a mirror and an internal
topic cannot be trimmed.

` + operations.PositionForms + `

The counts are of offsets, so with compaction or transactions fewer records go.

JSON: {topic, id, applied, records, partitions}. partitions is an array of {partition,
start_offset, new_start_offset, end_offset, records}. applied is false with --dry-run.`,
		Example: `  ikada topic trim orders --before 7d --dry-run
  ikada topic trim orders --before 1500 --partition 3
  ikada topic trim scratch --before end`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	var request topics.TrimRequest
	cmd.Flags().StringVar(&request.Before, "before", "", "the `POSITION` of the first record to keep")
	cmd.Flags().Int32SliceVarP(&request.Partitions, "partition", "p", nil, "trim only these `PARTITIONS`")
	dryRun := cmd.Flags().Bool("dry-run", false, "show how many records would go, but delete none")
	cobra.CheckErr(cmd.MarkFlagRequired("before"))
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if shown, confirmed := confirm.Confirmed[topics.Trimmed](ctx); confirmed {
			request = shown.Request()
		}
		trimmed, err := topics.Trim(ctx, c.Cluster, args[0], request, time.Now(), *dryRun)
		confirm.Showing(ctx, trimmed)
		if len(trimmed.Partitions) == 0 {
			return err
		}
		table := output.NewTable("PARTITION", "START", "NEW-START", "END", "RECORDS")
		for _, p := range trimmed.Partitions {
			table.Add(p.Partition, p.StartOffset, p.NewStartOffset, p.EndOffset, p.Records)
		}
		switch err = errors.Join(err, printer.Print(trimmed, table)); {
		case printer.JSON():
		case *dryRun:
			output.ReportDryRun(cmd, "this was a dry run, which ", fmt.Sprintf("would delete %d record(s)", trimmed.Records))
		default:
			output.Report(cmd.ErrOrStderr(), fmt.Errorf("deleted %d record(s)", trimmed.Records))
		}
		return err
	})
	return cmd
}
