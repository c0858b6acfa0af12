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
	Name              string  `json:"name"`
	ID                string  `json:"id"`
	Internal          bool    `json:"internal"`
	PartitionCount    int     `json:"partition_count"`
	ReplicationFactor int     `json:"replication_factor"`
	MirrorOf          *string `json:"mirror_of"`
}

const summaryFields = "name, id, internal, partition_count, replication_factor, mirror_of"

const mirrorHelp = "A read-only mirror has the name of its link under MIRROR-OF. For other topics mirror_of is null."

func summarise(topic kadm.TopicDetail, replication admin.Replication) summary {
	factor := cmp.Or(replication.Factors[topic.Topic], len(topic.Partitions[0].Replicas))
	s := summary{Name: topic.Topic, ID: idText(topic.ID), Internal: topic.IsInternal, PartitionCount: len(topic.Partitions), ReplicationFactor: factor}
	if link, isMirror := replication.Mirrors[topic.Topic]; isMirror {
		s.MirrorOf = &link
	}
	return s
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

// summaryTable has its last column only if one of the topics is a mirror.
func summaryTable(topics ...summary) *output.Table {
	titles := []string{"TOPIC", "PARTITIONS", "REPLICAS", "ID"}
	if slices.ContainsFunc(topics, func(topic summary) bool { return topic.MirrorOf != nil }) {
		titles = append(titles, "MIRROR-OF")
	}
	table := output.NewTable(titles...)
	for _, topic := range topics {
		table.Add([]any{topic.Name, topic.PartitionCount, topic.ReplicationFactor, topic.ID, topic.MirrorOf}[:len(titles)]...)
	}
	return table
}

func listCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List topics",
		Long: "List topics by name. The replication factor is that of partition 0, or of its target during a reassignment.\n" + mirrorHelp +
			"\n\nJSON: an array of {" + summaryFields + "}.",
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
