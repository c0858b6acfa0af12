package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/reassign"
	"github.com/ikada-io/ikada/internal/admin"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

// status is the cluster in JSON output. Its field names are promises to scripts.
type status struct {
	clusterops.Status
	Healthy bool                `json:"healthy"`
	Brokers []broker            `json:"brokers"`
	Moves   []reassign.Progress `json:"moves"`
	Links   []admin.LinkSummary `json:"links"`
}

// warnIfStale takes the warning of a status that may be out of date, or nil.
func warnIfStale(cmd *cobra.Command, doubt error) {
	if doubt != nil {
		output.Report(cmd.ErrOrStderr(), fmt.Errorf("%w; run 'ikada cluster health'", doubt))
	}
}

func statusCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's health, its brokers, its links and the reassignments in progress",
		Long: `Show the cluster's health, its brokers, its links and the reassignments in progress. The cluster
is healthy if it has a controller, every broker is up and answers, and every partition has a leader
and all its replicas in sync; replicas that a reassignment is adding do not count. While a broker
does not answer or there is no controller, the counts are what one broker last knew, and have a
question mark.

JSON: {cluster_id, level, healthy, controller, last_known, topic_count, partition_count, offline,
under_replicated, under_min_isr, unknown, leader_not_answering, reassigning, not_preferred, brokers,
moves, links}. controller is a broker ID or null. unknown counts the partitions that may be worse
off than was last known. brokers is as in 'ikada broker list', and moves as in 'ikada reassign list'.
links is an array of {name, state, source, mirror_count}; 'ikada link list' has their lag and
problems.`,
		Example: `  ikada cluster status
  ikada cluster status -o json`,
		Args: cobra.NoArgs,
	}
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		described := clusterops.StatusOf(s)
		brokers, brokerTable := describeBrokers(described.Brokers...)
		moving, moveTable := reassign.Describe(s)
		result := status{described, len(s.Problems()) == 0 && !described.LastKnown, brokers, moving, append([]admin.LinkSummary{}, s.Links...)}
		count := func(partitions int) string {
			if described.LastKnown {
				return fmt.Sprint(partitions, "?")
			}
			return fmt.Sprint(partitions)
		}
		summary := output.NewTable("CLUSTER", "HEALTHY", "CONTROLLER", "TOPICS", "PARTITIONS", "OFFLINE", "UNDER-REPLICATED", "UNDER-MIN-ISR")
		summary.Add(s.ClusterID, result.Healthy, result.Controller, s.Topics, s.Partitions, count(s.Offline), count(s.UnderReplicated), count(s.UnderMinISR))
		links := output.NewTable("LINK", "STATE", "SOURCE", "MIRRORS")
		for _, link := range s.Links {
			links.Add(link.Name, link.State, strings.Join(link.Source, ","), link.Mirrors)
		}
		defer warnIfStale(cmd, clusterops.Doubt(s))
		return printer.Print(result, summary, brokerTable, links, moveTable)
	})
	return cmd
}
