package topic

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/topics"
)

type description struct {
	topics.Summary
	Configs    map[string]string `json:"configs"`
	Partitions []partition       `json:"partitions"`
}

type partition struct {
	Partition   int32         `json:"partition"`
	Leader      *int32        `json:"leader"`
	LeaderEpoch int32         `json:"leader_epoch"`
	Replicas    []int32       `json:"replicas"`
	ISR         []int32       `json:"isr"`
	StartOffset *int64        `json:"start_offset"`
	EndOffset   *int64        `json:"end_offset"`
	Move        *reassignment `json:"move"`
}

type reassignment struct {
	From []int32 `json:"from"`
	To   []int32 `json:"to"`
}

func describeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe TOPIC",
		Short: "Show a topic's partitions and the settings it overrides",
		Long: `Show a topic's partitions, with leader, replicas, in-sync replicas and offsets, and the
settings that it overrides. The replicas of a partition that is being reassigned are shown
as OLD->NEW.
` + mirrorHelp + `

JSON: {` + summaryFields + `, configs, partitions}. configs maps each overridden setting to its value. partitions is an
array of {partition, leader, leader_epoch, replicas, isr, start_offset, end_offset, move};
the leader and the offsets are null while there is no leader to ask. move is null, or {from,
to} while the partition is being reassigned; replicas then lists the brokers of both.`,
		Example: `  ikada topic describe orders
  ikada topic describe orders -o json | jq '.partitions[].leader'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Topics),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		topic, err := topics.Find(ctx, c.Cluster, args[0])
		if err != nil {
			return err
		}
		configs, err := c.TopicConfigs(ctx, topic.Name)
		if err != nil {
			return err
		}
		bounds, warning := c.Bounds(ctx, topic.Name)
		output.Report(cmd.ErrOrStderr(), warning)
		d := description{topic.Summary, overrides(configs), describePartitions(topic.Detail, topic.Reassigning, bounds)}
		return printer.Print(d, summaryTable(d.Summary), d.configTable(), d.partitionTable())
	})
	return cmd
}

func overrides(configs []kadm.Config) map[string]string {
	overridden := map[string]string{}
	for _, config := range configs {
		if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
			overridden[config.Key] = config.MaybeValue()
		}
	}
	return overridden
}

func describePartitions(topic kadm.TopicDetail, moving []admin.Reassignment, bounds admin.Bounds) []partition {
	moves := map[int32]*reassignment{}
	for _, m := range moving {
		moves[m.Partition] = &reassignment{m.From, m.To}
	}
	partitions := []partition{}
	for _, detail := range topic.Partitions.Sorted() {
		p := partition{
			Partition: detail.Partition, LeaderEpoch: detail.LeaderEpoch, Move: moves[detail.Partition],
			Replicas: append([]int32{}, detail.Replicas...), ISR: append([]int32{}, detail.ISR...),
		}
		p.StartOffset, p.EndOffset = bounds.Of(topic.Topic, detail.Partition)
		if detail.Leader >= 0 {
			p.Leader = &detail.Leader
		}
		partitions = append(partitions, p)
	}
	return partitions
}

func (d description) configTable() *output.Table {
	table := output.NewTable("SETTING", "VALUE")
	for _, key := range slices.Sorted(maps.Keys(d.Configs)) {
		table.Add(key, d.Configs[key])
	}
	return table
}

func (d description) partitionTable() *output.Table {
	table := output.NewTable("PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR", "START", "END")
	for _, p := range d.Partitions {
		replicas := output.IDs(p.Replicas)
		if p.Move != nil {
			replicas = output.IDs(p.Move.From) + "->" + output.IDs(p.Move.To)
		}
		table.Add(p.Partition, p.Leader, p.LeaderEpoch, replicas, p.ISR, p.StartOffset, p.EndOffset)
	}
	return table
}
