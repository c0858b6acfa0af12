// Package cluster has the `ikada cluster`, `ikada broker` and `ikada elect` commands.
package cluster

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/access"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/moves"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/server"
	"github.com/ikada-io/ikada/cmd/ikada/internal/settings"
	"github.com/ikada-io/ikada/internal/admin"
)

// Command is `ikada cluster`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Check, rebalance, restart, upgrade or recover the cluster, and set its defaults and secret",
		Example: `  ikada cluster status
  ikada cluster rebalance --execute`,
	}
	cluster := client.AddFlags(cmd)
	cmd.AddCommand(statusCommand(cluster), healthCommand(cluster), rebalanceCommand(cluster), rollCommand(cluster), upgradeCommand(cluster))
	cmd.AddCommand(settings.Cluster(cluster), server.Recover(), access.Secret())
	return cmd
}

func rebalanceCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out replicas, leaders and bytes across brokers and racks",
		Long: `Show the moves that even out replicas, leaders and bytes across brokers and racks, and what
they do to each broker. Nothing moves without --execute, which plans afresh.

` + moves.Waiting + "\n\nJSON: " + moves.PlanForm,
		Example: `  ikada cluster rebalance
  ikada cluster rebalance --execute --throttle 200MB`,
		Args: cobra.NoArgs,
	}
	execute := cmd.Flags().Bool("execute", false, "carry the plan out")
	mover := moves.AddFlags(cmd, output.AddFlag(cmd))
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		plan, err := mover.Reach(ctx, c, admin.Goal{}, *execute)
		if err == nil && len(plan.Moves) > 0 && !*execute {
			output.Report(cmd.ErrOrStderr(), errors.New("nothing has moved; add --execute to carry the plan out"))
		}
		return err
	})
	return cmd
}
