package group

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

func describeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag",
		Long: `Show a group's members and its partitions. Each partition is listed with its committed
offset, log end offset and lag, and with the member and host that read it. The list covers
every topic that the group has committed offsets for, is assigned or subscribes to. The lag
is the number of stored offsets at or after the committed one; if nothing is committed, all
stored offsets count.

A share group's committed offset is its start offset, the first that it has not finished.
Its lag leaves out the finished records after that, and its partitions have no one member.
A Streams group's list covers the source and repartition topics of its topology, and each
member reads the partitions of its active tasks. Source topics that do not exist are listed
too, since the group is NotReady until they do.

` + lagHelp + `

JSON: {` + summaryFields + `,
assignor, members, partitions}.
` + summaryHelp + ` members is an array of {member_id, instance_id, client_id, host,
assignment}; assignment maps topics to partitions. partitions is an array of {topic,
partition, committed_offset, end_offset, lag, member_id, host, lag_seconds,
lag_seconds_at_least}, with null for what is absent or unknown. A Streams group that lacks
source topics also has missing_source_topics, an array of their names.`,
		Example: `  ikada group describe billing
  ikada group describe billing -o json | jq .total_lag`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		d, _, warnings, err := groups.Describe(ctx, c.Cluster, args[0], c.Timeout)
		if err != nil {
			return err
		}
		if d.LagStatus == groups.LagNoOffsets {
			warnings = append(warnings, errors.New("the group has no offsets yet"))
		}
		output.Report(cmd.ErrOrStderr(), errors.Join(warnings...))
		return printer.Print(d, tablesOf(d)...)
	})
	return cmd
}

func tablesOf(d groups.Description) []*output.Table {
	head := output.NewTable("GROUP", "TYPE", "STATE", "COORDINATOR", "ASSIGNOR", "MEMBERS", "LAG", "WAITED", "TREND")
	head.Add(d.Name, d.Type, d.State, d.Coordinator, d.Assignor, membersCell(d.Summary), lagCell(d.Summary), waitCell(d.Wait), trendCell(d.Trend))
	position := "COMMITTED"
	if d.Type == admin.ShareGroup {
		position = "START"
	}
	partitions := output.NewTable("TOPIC", "PARTITION", position, "END", "LAG", "MEMBER", "HOST", "WAITED")
	for _, p := range d.Partitions {
		partitions.Add(p.Topic, p.Partition, p.CommittedOffset, p.EndOffset, p.Lag, p.MemberID, p.Host, waitCell(p.Wait))
	}
	members := output.NewTable("MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS")
	for _, m := range d.Members {
		count := 0
		for _, assigned := range m.Assignment {
			count += len(assigned)
		}
		members.Add(m.MemberID, m.InstanceID, m.ClientID, m.Host, count)
	}
	missing := output.NewTable("MISSING SOURCE TOPIC")
	for _, topic := range d.MissingSources {
		missing.Add(topic)
	}
	return []*output.Table{head, missing, partitions, members}
}
