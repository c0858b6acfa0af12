package reassign

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/admin"
)

// WaitHelp is the part of the help text that every command with a Runner shares.
const WaitHelp = `The command waits until the reassignments are complete, with a progress bar on a terminal.
If you interrupt the command, the cluster still completes them; 'ikada reassign list' shows
them.`

const defaultThrottle output.Rate = 50 << 20

// Runner starts reassignments as a command's flags say, prints them and waits for them.
type Runner struct {
	cmd      *cobra.Command
	printer  output.Printer
	throttle output.Rate
	detach   bool
}

// AddFlags gives cmd --throttle and --detach.
func AddFlags(cmd *cobra.Command, printer output.Printer) *Runner {
	m := &Runner{cmd: cmd, printer: printer, throttle: defaultThrottle}
	cmd.Flags().Var(&m.throttle, "throttle", "the `RATE` at which each broker may send, and receive, the copies: 50MB, 1GiB, none")
	cmd.Flags().BoolVar(&m.detach, "detach", false, "return once the reassignments have started")
	return m
}

// PlanAndRun asks the cluster for a plan and prints it. If execute is set, it also carries the plan
// out.
func (r *Runner) PlanAndRun(ctx context.Context, c *client.Client, goal admin.PlanRequest, execute bool) (admin.Plan, error) {
	planned, err := c.Ikada.Plan(ctx, goal)
	if err != nil {
		return planned, fmt.Errorf("cannot plan the reassignments: %w", err)
	}
	show := func() error { return printPlan(r.printer, planned) }
	if !execute {
		return planned, show()
	}
	return planned, r.run(ctx, c, planned.Reassignments, planned.Reassignments, show)
}

// run starts the reassignments in started and waits for those in awaited. It calls show only once they
// have started, so that an error is not hidden below a long table.
func (r *Runner) run(ctx context.Context, c *client.Client, started, awaited []admin.Reassignment, show func() error) error {
	if err := c.Ikada.Reassign(ctx, admin.ReassignRequest{Reassignments: started, Throttle: int64(r.throttle)}); err != nil {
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
	planned, err := c.Ikada.Plan(ctx, admin.PlanRequest{Drain: []int32{broker.ID}})
	if err == nil && !broker.Draining {
		err = r.reportEarlierReassignments(ctx, c, broker.ID)
	}
	if err == nil && execute && (!broker.Draining || r.throttleGiven()) {
		err = c.Ikada.Decommission(ctx, admin.DecommissionRequest{Broker: broker.ID, Throttle: int64(r.throttle)})
	}
	if err != nil {
		return fmt.Errorf("cannot decommission broker %d: %w", broker.ID, err)
	}
	if err := printPlan(r.printer, planned); err != nil || !execute {
		return err
	}
	return r.follow(c, brokerRemoved(broker.ID))
}

// reportEarlierReassignments explains why a drain may take longer than its own throttle suggests.
func (r *Runner) reportEarlierReassignments(ctx context.Context, c *client.Client, id int32) error {
	status, err := c.Ikada.QuickStatus(ctx)
	if earlier := involving(status.Reassigning, id); len(earlier) > 0 {
		output.Report(r.cmd.ErrOrStderr(), fmt.Errorf("the drain waits for %d earlier reassignment(s) that involve broker %d, such as that of %s; "+
			"they keep their own throttle, and 'ikada reassign' changes or cancels them", len(earlier), id, partitionOf(earlier[0].Reassignment)))
	}
	return err
}

// involving returns the reassignments whose original or target replicas include the broker.
func involving(moving []admin.ReassignmentProgress, id int32) []admin.ReassignmentProgress {
	return slices.DeleteFunc(moving, func(p admin.ReassignmentProgress) bool {
		return !slices.Contains(p.From, id) && !slices.Contains(p.To, id)
	})
}

// RemovalForm is the help text for the JSON that Remove prints.
const RemovalForm = "{moves}, an array of {" + reassignmentFields + "}, one for each partition that had a\nreplica on the broker."

// Remove removes a dead broker, and prints and waits for the reassignments that replace its replicas.
func (r *Runner) Remove(ctx context.Context, c *client.Client, id int32, acceptLoss bool) error {
	before, err := readTargets(ctx, c)
	if err != nil {
		return err
	}
	if err := c.Ikada.Remove(ctx, admin.RemoveBrokerRequest{Broker: id, Throttle: int64(r.throttle), AcceptLoss: acceptLoss}); err != nil {
		return fmt.Errorf("cannot remove broker %d: %w", id, err)
	}
	after, err := readTargets(ctx, c)
	if err != nil {
		return errors.Join(fmt.Errorf("broker %d is removed", id), err)
	}
	var moves []admin.Reassignment
	for _, p := range before.partitions() {
		if from := before.layout[p].Replicas; slices.Contains(from, id) {
			if earlier, moving := before.moving[p]; moving {
				from = earlier.From
			}
			moves = append(moves, admin.Reassignment{Topic: p.Topic, Partition: p.Index, From: from, To: after.of(p)})
		}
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
