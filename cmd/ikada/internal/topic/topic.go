// Package topic has the `ikada topic` commands.
package topic

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

// Command is `ikada topic`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "Create, list, describe, change, trim and delete topics",
		Example: `  ikada topic create orders --partitions 6
  ikada topic list -b broker1:9092`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(createCommand(cluster), listCommand(cluster), describeCommand(cluster), alterCommand(cluster), settings.Topic(cluster),
		repairCommand(cluster), trimCommand(cluster), deleteCommand(cluster))
	return cmd
}

const summaryFields = "name, id, internal, partition_count, replication_factor, mirror_of"

const mirrorHelp = "A read-only mirror has the name of its link under MIRROR-OF. For other topics mirror_of is null."

// summaryTable has the column MIRROR-OF only if one of the topics is a mirror.
func summaryTable(summaries ...topics.Summary) *output.Table { return tableWith(summaries, nil) }

// tableWith is summaryTable with a last column for the sizes, if there are any.
func tableWith(summaries []topics.Summary, sizes []string) *output.Table {
	titles := []string{"TOPIC", "PARTITIONS", "REPLICAS", "ID"}
	if slices.ContainsFunc(summaries, func(topic topics.Summary) bool { return topic.MirrorOf != nil }) {
		titles = append(titles, "MIRROR-OF")
	}
	columns := len(titles)
	if sizes != nil {
		titles = append(titles, "SIZE")
	}
	table := output.NewTable(titles...)
	for i, topic := range summaries {
		cells := []any{topic.Name, topic.PartitionCount, topic.ReplicationFactor, topic.ID, topic.MirrorOf}[:columns]
		if sizes != nil {
			cells = append(cells, sizes[i])
		}
		table.Add(cells...)
	}
	return table
}

// sized is a topic in the JSON output of a list.
type sized struct {
	topics.Summary
	topics.Sizes
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List topics",
		Long: "List topics by name. The replication factor is that of partition 0, or of its target during a reassignment.\n" + mirrorHelp +
			"\nSIZE is that of one replica of each partition on the brokers' disks. It is unknown if a partition has no\nin-sync replica that answers, or if you may not describe the cluster." +
			"\n\nJSON: an array of {" + summaryFields + ", bytes,\nstored_bytes}. stored_bytes counts every replica. A size that is unknown is null.",
		Example: `  ikada topic list
  ikada topic list --internal -o json`,
		Args: cobra.NoArgs,
	}
	internal := cmd.Flags().Bool("internal", false, "include internal topics such as __consumer_offsets")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		listed, warning, err := topics.List(ctx, c.Cluster, *internal)
		if err != nil {
			return err
		}
		output.Report(cmd.ErrOrStderr(), warning)
		result, summaries, sizes := []sized{}, []topics.Summary{}, []string{}
		for _, topic := range listed {
			result, summaries, sizes = append(result, sized{topic.Summary, topic.Sizes}), append(summaries, topic.Summary), append(sizes, output.Size(topic.Bytes))
		}
		return printer.Print(result, tableWith(summaries, sizes))
	})
	return cmd
}
