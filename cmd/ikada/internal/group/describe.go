package group

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// description is the JSON output. Its field names are promises to scripts.
type description struct {
	summary
	Assignor   string     `json:"assignor"`
	Members    []member   `json:"members"`
	TotalLag   *int64     `json:"total_lag"`
	Partitions []progress `json:"partitions"`
	// MissingSources keep a Streams group in the state NotReady.
	MissingSources []string `json:"missing_source_topics,omitempty"`
}

type member struct {
	MemberID   string             `json:"member_id"`
	InstanceID *string            `json:"instance_id"`
	ClientID   string             `json:"client_id"`
	Host       string             `json:"host"`
	Assignment map[string][]int32 `json:"assignment"`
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

JSON: {` + summaryFields + `, assignor, members, total_lag,
partitions}. members is an array of {member_id, instance_id, client_id, host,
assignment}; assignment maps topics to partitions. partitions is an array of {topic,
partition, committed_offset, end_offset, lag, member_id, host}, with null for what is
absent or unknown. total_lag is null if the lag of any partition is. A Streams group that
lacks source topics also has missing_source_topics, an array of their names.`,
		Example: `  ikada group describe billing
  ikada group describe billing -o json | jq .total_lag`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Groups),
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		g, err := lookUpExisting(ctx, c, args[0])
		if err != nil {
			return err
		}
		// A short wait lets the report come out while a leader is silent.
		lags, err := c.Ikada.Lag(ctx, map[string]admin.Group{g.Name: g.Group}, c.Timeout/6)
		if lags[g.Name].Err != nil {
			return fmt.Errorf("cannot get the offsets: %w", lags[g.Name].Err)
		} else if err != nil {
			output.Report(cmd.ErrOrStderr(), errors.Join(fmt.Errorf("some lag is unknown: %w", err), c.Unreachable()))
		}
		d := describe(g, lags[g.Name])
		return printer.Print(d, d.tables()...)
	})
	return cmd
}

func describe(g group, lag admin.GroupLag) description {
	d := description{summary{g.Name, g.Type, g.ProtocolType, g.State, g.Coordinator}, g.Assignor, []member{}, output.Known(lag.Total()), []progress{}, g.MissingSources}
	for _, m := range g.Members {
		assignment := map[string][]int32{}
		for topic, partitions := range m.Owns {
			if len(partitions) > 0 {
				assignment[topic] = slices.Sorted(maps.Keys(partitions))
			}
		}
		d.Members = append(d.Members, member{m.ID, m.InstanceID, m.ClientID, m.Host, assignment})
	}
	for _, p := range lag.Partitions {
		row := progress{p.Topic, p.Partition, output.Known(p.Committed), output.Known(p.End), output.Known(p.Lag), nil, nil}
		if p.Owner != nil {
			row.MemberID, row.Host = &p.Owner.ID, &p.Owner.Host
		}
		d.Partitions = append(d.Partitions, row)
	}
	return d
}

func (d description) tables() []*output.Table {
	head := output.NewTable("GROUP", "TYPE", "STATE", "COORDINATOR", "ASSIGNOR", "MEMBERS", "LAG")
	head.Add(d.Name, d.Type, d.State, d.Coordinator, d.Assignor, len(d.Members), d.TotalLag)
	position := "COMMITTED"
	if d.Type == admin.ShareGroup {
		position = "START"
	}
	partitions := output.NewTable("TOPIC", "PARTITION", position, "END", "LAG", "MEMBER", "HOST")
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
	missing := output.NewTable("MISSING SOURCE TOPIC")
	for _, topic := range d.MissingSources {
		missing.Add(topic)
	}
	return []*output.Table{head, missing, partitions, members}
}
