// Package topic has the `ikada topic` commands.
package topic

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/admin"
)

// Command is `ikada topic`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "topic",
		Short: "Create, list, describe, change and delete topics",
		Example: `  ikada topic create orders --partitions 6
  ikada topic list -b broker1:9092`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(createCommand(cluster), listCommand(cluster), describeCommand(cluster), alterCommand(cluster), settings.Topic(cluster),
		repairCommand(cluster), deleteCommand(cluster))
	return cmd
}

// summary is a topic in JSON output. Its field names are promises to scripts.
type summary struct {
	Name              string `json:"name"`
	ID                string `json:"id"`
	Internal          bool   `json:"internal"`
	PartitionCount    int    `json:"partition_count"`
	ReplicationFactor int    `json:"replication_factor"`
}

const summaryFields = "name, id, internal, partition_count, replication_factor"

func summarise(topic kadm.TopicDetail, replication admin.Replication) summary {
	factor := cmp.Or(replication.Factors[topic.Topic], len(topic.Partitions[0].Replicas))
	return summary{topic.Topic, idText(topic.ID), topic.IsInternal, len(topic.Partitions), factor}
}

// lookUp gives a topic with its replication factor and its reassignments.
func lookUp(ctx context.Context, c *client.Client, name string) (kadm.TopicDetail, admin.Replication, error) {
	topic, err := c.Topic(ctx, name)
	if err != nil {
		return topic, admin.Replication{}, err
	}
	replication, err := c.Replication(ctx, kadm.TopicDetails{name: topic})
	return topic, replication, err
}

// idText spells an ID as Kafka's tools do.
func idText(id kadm.TopicID) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

func summaryTable(topics ...summary) *output.Table {
	table := output.NewTable("TOPIC", "PARTITIONS", "REPLICAS", "ID")
	for _, topic := range topics {
		table.Add(topic.Name, topic.PartitionCount, topic.ReplicationFactor, topic.ID)
	}
	return table
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List topics",
		Long:  "List topics by name. The replication factor is that of partition 0, or of its target during a reassignment.\n\nJSON: an array of {" + summaryFields + "}.",
		Example: `  ikada topic list
  ikada topic list --internal -o json`,
		Args: cobra.NoArgs,
	}
	internal := cmd.Flags().Bool("internal", false, "include internal topics such as __consumer_offsets")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		topics, err := c.Admin.ListTopicsWithInternal(ctx)
		if err != nil {
			return err
		}
		replication, err := c.Replication(ctx, topics)
		if err != nil {
			return err
		}
		summaries := []summary{}
		for _, topic := range topics {
			summaries = append(summaries, summarise(topic, replication))
		}
		slices.SortFunc(summaries, func(a, b summary) int { return strings.Compare(a.Name, b.Name) })
		summaries = slices.DeleteFunc(summaries, func(topic summary) bool { return topic.Internal && !*internal })
		return printer.Print(summaries, summaryTable(summaries...))
	})
	return cmd
}
