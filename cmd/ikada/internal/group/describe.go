package group

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

type description struct {
	group
	TotalLag   int64      `json:"total_lag"`
	Partitions []progress `json:"partitions"`
}

type progress struct {
	Topic           string  `json:"topic"`
	Partition       int32   `json:"partition"`
	CommittedOffset *int64  `json:"committed_offset"`
	EndOffset       *int64  `json:"end_offset"`
	Lag             *int64  `json:"lag"`
	MemberID        *string `json:"member_id"`
	Host            *string `json:"host"`
}

func describeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag",
		Long: `Show a group's members and, for each partition that it has committed or is assigned,
the committed offset, the end of the log, the lag, and the member and host that read it.
The lag counts the offsets still stored past the committed one.

JSON: {` + summaryFields + `, assignor, members, total_lag,
partitions}. members is an array of {member_id, instance_id, client_id, host,
assignment}; assignment maps topics to partitions. partitions is an array of {topic,
partition, committed_offset, end_offset, lag, member_id, host}, with null for what is
absent or unknown. total_lag adds up the lags that are known.`,
		Example: `  ikada group describe billing
  ikada group describe billing -o json | jq .total_lag`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(client.Groups),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		g, err := lookUpExisting(ctx, c, args[0])
		if err != nil {
			return err
		}
		committed, err := c.Committed(ctx, g.Name)
		if err != nil {
			return err
		}
		rows := g.progress(committed)
		starts, ends, warning := c.Bounds(ctx, slices.Collect(maps.Keys(rows))...)
		output.Report(cmd.ErrOrStderr(), warning)
		d := describe(g, rows, starts, ends)
		return printer.Print(d, d.tables()...)
	})
	return cmd
}

type progressByTopic map[string]map[int32]*progress

func (rows progressByTopic) row(topic string, partition int32) *progress {
	if rows[topic] == nil {
		rows[topic] = map[int32]*progress{}
	}
	if rows[topic][partition] == nil {
		rows[topic][partition] = &progress{Topic: topic, Partition: partition}
	}
	return rows[topic][partition]
}

func (g group) progress(committed map[string]map[int32]int64) progressByTopic {
	rows := progressByTopic{}
	for topic, offsets := range committed {
		for partition, offset := range offsets {
			rows.row(topic, partition).CommittedOffset = &offset
		}
	}
	for _, m := range g.Members {
		for topic, partitions := range m.Assignment {
			for _, partition := range partitions {
				row := rows.row(topic, partition)
				row.MemberID, row.Host = &m.MemberID, &m.Host
			}
		}
	}
	return rows
}

func describe(g group, rows progressByTopic, starts, ends kadm.ListedOffsets) description {
	d := description{group: g, Partitions: []progress{}}
	for _, topic := range slices.Sorted(maps.Keys(rows)) {
		for _, partition := range slices.Sorted(maps.Keys(rows[topic])) {
			row, start := *rows[topic][partition], client.Listed(starts, topic, partition)
			row.EndOffset = client.Listed(ends, topic, partition)
			if row.CommittedOffset != nil && start != nil && row.EndOffset != nil {
				row.Lag = new(max(0, *row.EndOffset-max(*row.CommittedOffset, *start)))
				d.TotalLag += *row.Lag
			}
			d.Partitions = append(d.Partitions, row)
		}
	}
	return d
}

func (d description) tables() []*output.Table {
	head := output.NewTable("GROUP", "TYPE", "STATE", "COORDINATOR", "ASSIGNOR", "MEMBERS", "LAG")
	head.Add(d.Name, d.Type, d.State, d.Coordinator, d.Assignor, len(d.Members), d.TotalLag)
	partitions := output.NewTable("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER", "HOST")
	for _, p := range d.Partitions {
		partitions.Add(p.Topic, p.Partition, p.CommittedOffset, p.EndOffset, p.Lag, p.MemberID, p.Host)
	}
	members := output.NewTable("MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS")
	for _, m := range d.Members {
		count := 0
		for _, assigned := range m.Assignment {
			count += len(assigned)
		}
		members.Add(m.MemberID, m.InstanceID, m.ClientID, m.Host, count)
	}
	return []*output.Table{head, partitions, members}
}
