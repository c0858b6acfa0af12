package reassign

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
	clusterops "github.com/ikada-io/ikada/internal/operations/cluster"
)

// WaitHelp is the part of the help text that every command with a Runner shares.
const WaitHelp = `The command waits until the reassignments are complete, with a progress bar on a terminal.
If you interrupt the command, the cluster still completes them; 'ikada reassign list' shows
them.`

const defaultThrottle output.Rate = clusterops.DefaultThrottle

// Runner starts reassignments as a command's flags say, prints them and waits for them.
type Runner struct {
	cmd      *cobra.Command
	printer  output.Printer
	throttle output.Rate
	detach   bool
}

// AddFlags gives cmd --throttle and --detach.
func AddFlags(cmd *cobra.Command, printer output.Printer) *Runner {
	r := &Runner{cmd: cmd, printer: printer, throttle: defaultThrottle}
	cmd.Flags().Var(&r.throttle, "throttle", "the `RATE` at which each broker may send, and receive, the copies: 50MB, 1GiB, none")
	cmd.Flags().BoolVar(&r.detach, "detach", false, "return once the reassignments have started")
	return r
}

// PlanAndRun asks the cluster for a plan and prints it. If execute is set, it also carries the plan
// out.
func (r *Runner) PlanAndRun(ctx context.Context, c *client.Client, goal admin.PlanRequest, execute bool) (clusterops.Plan, error) {
	planned, err := clusterops.PlanFor(ctx, c.Cluster, goal)
	if err != nil {
		return planned, err
	}
	show := func() error { return printPlan(r.printer, planned) }
	if !execute {
		return planned, show()
	}
	moves := planned.Reassignments()
	return planned, r.run(ctx, c, moves, moves, show)
}

// run starts the reassignments in started and waits for those in awaited. It calls show only once they
// have started, so that an error is not hidden below a long table.
func (r *Runner) run(ctx context.Context, c *client.Client, started, awaited []clusterops.Move, show func() error) error {
	if err := clusterops.Start(ctx, c.Cluster, started, int64(r.throttle)); err != nil {
		return err
	}
	if err := show(); err != nil || len(awaited) == 0 {
		return err
	}
	return r.follow(c, reassignmentsDone(c, awaited))
}

// throttleGiven reports whether --throttle was given. The default throttle applies only to new
// reassignments.
func (r *Runner) throttleGiven() bool { return r.cmd.Flags().Changed("throttle") }

// Decommission prints the plan for decommissioning a broker. If execute is set, it starts that and
// waits until the broker has left.
func (r *Runner) Decommission(ctx context.Context, c *client.Client, broker admin.Broker, execute bool) error {
	planned, warnings, err := clusterops.PlanDecommission(ctx, c.Cluster, broker.ID)
	output.Report(r.cmd.ErrOrStderr(), errors.Join(warnings...))
	if err == nil && execute && (!broker.Draining || r.throttleGiven()) {
		err = clusterops.Decommission(ctx, c.Cluster, broker.ID, int64(r.throttle))
	}
	if err != nil {
		return err
	}
	if err := printPlan(r.printer, planned); err != nil || !execute {
		return err
	}
	return r.follow(c, brokerRemoved(broker.ID))
}

// RemovalForm is the help text for the JSON that Remove prints.
const RemovalForm = "{moves}, an array of {" + reassignmentFields + "}, one for each partition that had a\nreplica on the broker."

// Remove removes a dead broker, and prints and waits for the reassignments that replace its replicas.
func (r *Runner) Remove(ctx context.Context, c *client.Client, id int32, acceptLoss bool) error {
	moves, err := clusterops.Remove(ctx, c.Cluster, id, int64(r.throttle), acceptLoss)
	if err != nil {
		return err
	}
	output.Report(r.cmd.ErrOrStderr(), fmt.Errorf("broker %d is removed; it had replicas of %d partition(s)", id, len(moves)))
	if len(moves) == 0 && !r.printer.JSON() {
		return nil
	}
	if err := printReassignments(r.printer, moves); err != nil {
		return err
	}
	return r.follow(c, reassignmentsDone(c, moves))
}
