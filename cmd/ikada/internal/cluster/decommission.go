package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/cmd/ikada/internal/reassign"
	"github.com/ikada-io/ikada/internal/operations"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

func decommissionCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decommission ID",
		Short: "Drain a running broker and remove it",
		Long: `Reassign a broker's replicas to other brokers, give its place as a voter to another broker,
and remove it from the cluster. Its process then exits, and its data can be deleted. Clients
see only changes of leader. Run the command again to wait for a decommission that is under
way, or with --throttle to change its rate. The command also waits for reassignments that
were started in another way, but --throttle and --cancel do not affect those.

` + reassign.WaitHelp + `

JSON: with --cancel, the broker as in 'ikada broker list'. Otherwise the plan:
` + reassign.PlanForm,
		Example: `  ikada broker decommission 4 --dry-run
  ikada broker decommission 4 --throttle 200MB
  ikada broker decommission 4 --cancel`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Brokers),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "show the reassignments, but start none")
	cancel := cmd.Flags().Bool("cancel", false, "stop the decommission; replicas that have already moved do not move back")
	printer := output.AddFlag(cmd)
	runner := reassign.AddFlags(cmd, printer)
	for _, other := range []string{"dry-run", "throttle", "detach"} {
		cmd.MarkFlagsMutuallyExclusive("cancel", other)
	}
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		b, err := c.BrokerNamed(ctx, args[0])
		switch {
		case err != nil:
			return err
		case *cancel:
			return stopDraining(ctx, c, b.ID, printer)
		}
		return runner.Decommission(ctx, c, b, !*dryRun)
	})
	return cmd
}

func stopDraining(ctx context.Context, c *client.Client, id int32, printer output.Printer) error {
	b, err := clusterops.CancelDecommission(ctx, c.Cluster, id)
	if err != nil {
		return err
	}
	brokers, table := describeBrokers(b)
	return printer.Print(brokers[0], table)
}

func removeCommand(cluster *client.Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove ID",
		Short: "Remove a dead broker and replace its replicas",
		Long: `Remove a broker that will not be back, and copy its partitions from their other replicas to
other brokers. It cannot rejoin with its old data. The command refuses to remove a running
broker. If the broker may hold records that no other broker has, you must give
--accept-loss.

` + reassign.WaitHelp + "\n\nJSON: " + reassign.RemovalForm,
		Example: `  ikada broker remove 4
  ikada broker remove 4 --accept-loss --throttle none`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cluster.Complete(operations.Brokers),
	}
	acceptLoss := cmd.Flags().Bool("accept-loss", false, "go ahead even if acknowledged records are lost with the broker")
	runner := reassign.AddFlags(cmd, output.AddFlag(cmd))
	cluster.Handle(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		b, err := c.BrokerNamed(ctx, args[0])
		if err != nil {
			return err
		}
		if err = runner.Remove(ctx, c, b.ID, *acceptLoss); errors.Is(err, kerr.PolicyViolation) {
			return fmt.Errorf("%w (--accept-loss)", err)
		}
		return err
	})
	return cmd
}
