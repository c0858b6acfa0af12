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
)

// status is the cluster in JSON output. Its field names are promises to scripts.
type status struct {
	ClusterID       string              `json:"cluster_id"`
	Level           int32               `json:"level"`
	Healthy         bool                `json:"healthy"`
	Controller      *int32              `json:"controller"`
	Topics          int                 `json:"topic_count"`
	Partitions      int                 `json:"partition_count"`
	Offline         int                 `json:"offline"`
	UnderReplicated int                 `json:"under_replicated"`
	UnderMinISR     int                 `json:"under_min_isr"`
	Brokers         []broker            `json:"brokers"`
	Moves           []reassign.Progress `json:"moves"`
	Links           []admin.LinkSummary `json:"links"`
}

// warnIfStale says that the states are not current if there is no controller, as only that can change them.
func warnIfStale(cmd *cobra.Command, s admin.Status) {
	if s.Controller < 0 {
		output.Report(cmd.ErrOrStderr(), fmt.Errorf("the cluster has no controller, so this is what broker %d last knew, "+
			"and brokers shown as live may be down; run 'ikada cluster health'", s.AnsweredBy))
	}
}

func statusCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's health, its brokers, its links and the reassignments in progress",
		Long: `Show the cluster's health, its brokers, its links and the reassignments in progress. The cluster
is healthy if it has a controller, no broker is down, and every partition has a leader and all
its replicas in sync; replicas that a reassignment is adding do not count. Without a
controller, the answer is what one broker last knew.

JSON: {cluster_id, level, healthy, controller, topic_count, partition_count, offline,
under_replicated, under_min_isr, brokers, moves, links}. controller is a broker ID or null, and
the next five are counts. brokers is as in 'ikada broker list', and moves as in
'ikada reassign list'. links is an array of {name, state, source, mirror_count}; 'ikada link list'
has their lag and problems.`,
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
		brokers, brokerTable := describeBrokers(s)
		moving, moveTable := reassign.Describe(s.Reassigning)
		result := status{
			s.ClusterID, s.Level, len(s.Problems()) == 0, output.Known(s.Controller),
			s.Topics, s.Partitions, s.Offline, s.UnderReplicated, s.UnderMinISR, brokers, moving, append([]admin.LinkSummary{}, s.Links...),
		}
		summary := output.NewTable("CLUSTER", "HEALTHY", "CONTROLLER", "TOPICS", "PARTITIONS", "OFFLINE", "UNDER-REPLICATED", "UNDER-MIN-ISR")
		summary.Add(s.ClusterID, result.Healthy, result.Controller, s.Topics, s.Partitions, s.Offline, s.UnderReplicated, s.UnderMinISR)
		links := output.NewTable("LINK", "STATE", "SOURCE", "MIRRORS")
		for _, link := range s.Links {
			links.Add(link.Name, link.State, strings.Join(link.Source, ","), link.Mirrors)
		}
		defer warnIfStale(cmd, s)
		return printer.Print(result, summary, brokerTable, links, moveTable)
	})
	return cmd
}
