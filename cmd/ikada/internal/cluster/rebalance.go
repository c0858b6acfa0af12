package cluster

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/reassign"
	"github.com/ikada-io/ikada/internal/admin"
)

func rebalanceCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Even out replicas, leaders and bytes across brokers and racks",
		Long: `Show the reassignments that would even out replicas, leaders and bytes across brokers and
racks, and what they do to each broker. Nothing changes unless you give --execute, which
makes a new plan and carries it out.

` + reassign.WaitHelp + "\n\nJSON: " + reassign.PlanForm,
		Example: `  ikada cluster rebalance
  ikada cluster rebalance --execute --throttle 200MB`,
		Args: cobra.NoArgs,
	}
	execute := cmd.Flags().Bool("execute", false, "carry the plan out")
	runner := reassign.AddFlags(cmd, output.AddFlag(cmd))
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		plan, err := runner.PlanAndRun(ctx, c, admin.PlanRequest{}, *execute)
		if err == nil && len(plan.Moves) > 0 && !*execute {
			output.Report(cmd.ErrOrStderr(), errors.New("nothing has moved; add --execute to carry the plan out"))
		}
		return err
	})
	return cmd
}
