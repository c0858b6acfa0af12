package moves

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

// Waiting is the help text of every command that has a Mover.
const Waiting = `The command waits for the moves to end, with a progress bar on a terminal. The cluster
finishes them even if it is interrupted; 'ikada reassign list' shows them.`

const defaultThrottle output.Rate = 50 << 20

// Mover starts moves as a command's flags say, and prints them.
type Mover struct {
	cmd      *cobra.Command
	printer  output.Printer
	throttle output.Rate
	detach   bool
}

// AddFlags gives cmd --throttle and --detach.
func AddFlags(cmd *cobra.Command, printer output.Printer) *Mover {
	m := &Mover{cmd: cmd, printer: printer, throttle: defaultThrottle}
	cmd.Flags().Var(&m.throttle, "throttle", "the `RATE` at which each broker may send, and receive, the copies: 50MB, 1GiB, none")
	cmd.Flags().BoolVar(&m.detach, "detach", false, "return once the moves have started")
	return m
}

// PlanAndRun plans a goal and prints the plan, which it also carries out if execute is set.
func (m *Mover) PlanAndRun(ctx context.Context, c *client.Client, goal admin.Goal, execute bool) (admin.Plan, error) {
	planned, err := c.Ikada.Plan(ctx, goal)
	if err != nil {
		return planned, fmt.Errorf("cannot plan the moves: %w", err)
	}
	show := func() error { return printPlan(m.printer, planned) }
	if !execute {
		return planned, show()
	}
	return planned, m.run(ctx, c, planned.Moves, planned.Moves, show)
}

// run starts some moves and waits for those that are awaited. It shows them only once they have
// started, so that a refusal is not lost under them.
func (m *Mover) run(ctx context.Context, c *client.Client, started, awaited []admin.Move, show func() error) error {
	if err := c.Ikada.Execute(ctx, admin.Execution{Moves: started, Throttle: int64(m.throttle)}); err != nil {
		return err
	}
	if err := show(); err != nil || len(awaited) == 0 {
		return err
	}
	return m.follow(c, arrivalOf(c, awaited))
}

// rethrottles reports whether a throttle was typed. The default one is only for moves that are new.
func (m *Mover) rethrottles() bool { return m.cmd.Flags().Changed("throttle") }

// Decommission prints the plan for draining a broker, and if execute is set sees it leave.
func (m *Mover) Decommission(ctx context.Context, c *client.Client, broker admin.Broker, execute bool) error {
	planned, err := c.Ikada.Plan(ctx, admin.Goal{Drain: []int32{broker.ID}})
	if err == nil && !broker.Draining {
		err = m.reportEarlierMoves(ctx, c, broker.ID)
	}
	if err == nil && execute && (!broker.Draining || m.rethrottles()) {
		err = c.Ikada.Decommission(ctx, admin.Decommission{Broker: broker.ID, Throttle: int64(m.throttle)})
	}
	if err != nil {
		return fmt.Errorf("cannot decommission broker %d: %w", broker.ID, err)
	}
	if err := printPlan(m.printer, planned); err != nil || !execute {
		return err
	}
	return m.follow(c, departureOf(broker.ID))
}

// reportEarlierMoves explains why a drain may take longer than its own throttle suggests.
func (m *Mover) reportEarlierMoves(ctx context.Context, c *client.Client, id int32) error {
	status, err := c.Ikada.QuickStatus(ctx)
	if earlier := involving(status.Moving, id); len(earlier) > 0 {
		output.Report(m.cmd.ErrOrStderr(), fmt.Errorf("the drain waits for %d earlier move(s) that involve broker %d, such as that of %s; "+
			"they keep their own throttle, and 'ikada reassign' changes or cancels them", len(earlier), id, partitionOf(earlier[0].Move)))
	}
	return err
}

// involving keeps the moves of the partitions that a broker has or is getting.
func involving(moving []admin.Progress, id int32) []admin.Progress {
	return slices.DeleteFunc(moving, func(p admin.Progress) bool { return !slices.Contains(p.From, id) && !slices.Contains(p.To, id) })
}

// RemovalForm is the help text for the JSON that Remove prints.
const RemovalForm = "{moves}, an array of {" + moveFields + "}, one for each partition that had a\nreplica on the broker."

// Remove retires a dead broker, and prints and follows the moves that replace its replicas.
func (m *Mover) Remove(ctx context.Context, c *client.Client, id int32, acceptLoss bool) error {
	before, err := readTargets(ctx, c)
	if err != nil {
		return err
	}
	if err := c.Ikada.Remove(ctx, admin.Removal{Broker: id, Throttle: int64(m.throttle), AcceptLoss: acceptLoss}); err != nil {
		return fmt.Errorf("cannot remove broker %d: %w", id, err)
	}
	after, err := readTargets(ctx, c)
	if err != nil {
		return errors.Join(fmt.Errorf("broker %d is removed", id), err)
	}
	var moves []admin.Move
	for _, p := range before.partitions() {
		if from := before.layout[p].Replicas; slices.Contains(from, id) {
			if earlier, moving := before.moving[p]; moving {
				from = earlier.From
			}
			moves = append(moves, admin.Move{Topic: p.Topic, Partition: p.Index, From: from, To: after.of(p)})
		}
	}
	if err := printMoves(m.printer, moves); err != nil {
		return err
	}
	return m.follow(c, arrivalOf(c, moves))
}
