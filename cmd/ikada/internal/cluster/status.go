package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/moves"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// status is the cluster in JSON output. Its field names are promises to scripts.
type status struct {
	ClusterID       string           `json:"cluster_id"`
	Level           int32            `json:"level"`
	Healthy         bool             `json:"healthy"`
	Controller      *int32           `json:"controller"`
	Topics          int              `json:"topics"`
	Partitions      int              `json:"partitions"`
	Offline         int              `json:"offline"`
	UnderReplicated int              `json:"under_replicated"`
	UnderMinISR     int              `json:"under_min_isr"`
	Brokers         []broker         `json:"brokers"`
	Moves           []moves.Progress `json:"moves"`
}

func statusCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's health, its brokers and the moves in progress",
		Long: `Show the cluster's health, its brokers and the moves in progress. The cluster is healthy
if it has a controller, no broker is down, and every partition has a leader and all its
replicas in sync; those that a move is adding do not count. Without a controller, the
answer is what one broker last knew.

JSON: {cluster_id, level, healthy, controller, topics, partitions, offline,
under_replicated, under_min_isr, brokers, moves}. controller is a broker ID or null, and
the next five are counts. brokers is as in 'ikada broker list', and moves as in
'ikada reassign list'.`,
		Example: `  ikada cluster status
  ikada cluster status --check -o json`,
		Args: cobra.NoArgs,
	}
	check := cmd.Flags().Bool("check", false, "fail unless the cluster is healthy")
	printer := output.AddFlag(cmd)
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s, err := c.Ikada.Status(ctx)
		if err != nil {
			return err
		}
		ailments := ailmentsOf(s)
		brokers, brokerTable := describeBrokers(s)
		moving, moveTable := moves.Describe(s.Moving)
		result := status{
			s.ClusterID, s.Level, ailments == nil, output.Known(s.Controller),
			s.Topics, s.Partitions, s.Offline, s.UnderReplicated, s.UnderMinISR, brokers, moving,
		}
		summary := output.NewTable("CLUSTER", "HEALTHY", "CONTROLLER", "TOPICS", "PARTITIONS", "OFFLINE", "UNDER-REPLICATED", "UNDER-MIN-ISR")
		summary.Add(s.ClusterID, result.Healthy, result.Controller, s.Topics, s.Partitions, s.Offline, s.UnderReplicated, s.UnderMinISR)
		if *check && !result.Healthy {
			err = fmt.Errorf("the cluster is not healthy: %s", strings.Join(ailments, "; "))
		}
		return errors.Join(err, printer.Print(result, summary, brokerTable, moveTable))
	})
	return cmd
}

func ailmentsOf(s admin.Status) (ailments []string) {
	if s.Controller < 0 {
		ailments = append(ailments, "it has no controller")
	}
	for _, b := range s.Brokers {
		if b.State == client.Fenced {
			ailments = append(ailments, fmt.Sprintf("broker %d is down", b.ID))
		}
	}
	count := func(partitions int, condition string) {
		if partitions > 0 {
			ailments = append(ailments, fmt.Sprintf("%d partition(s) %s", partitions, condition))
		}
	}
	count(s.Offline, "without a leader")
	count(s.UnderReplicated, "with a replica out of sync")
	count(s.UnderMinISR, "below min.insync.replicas")
	return ailments
}
