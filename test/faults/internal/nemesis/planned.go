package nemesis

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
	"github.com/ikada-io/ikada/test/internal/history"
)

// plannedRound makes one planned change to a healthy cluster, which must keep even what it acknowledged with acks=1.
// A little delay between the brokers makes sure that some of that has not been replicated yet.
func (n *Nemesis) plannedRound(ctx context.Context) (err error) {
	planned := slices.DeleteFunc(slices.Clone(n.faults), func(f fault) bool { return !f.planned })
	if len(planned) == 0 {
		return nil
	}
	if slices.ContainsFunc(n.faults, func(f fault) bool { return f.needs == slowLinks }) {
		all := n.cluster.Brokers()
		for i, b := range all[:len(all)-1] {
			restore, failure := n.cluster.SlowLinks(harness.Slowness{Delay: 20 * time.Millisecond}, b, all[i+1:]...)
			if failure != nil {
				return failure
			}
			defer func() { err = errors.Join(err, restore()) }()
		}
	}
	n.note("(only planned changes)", "acks=1 records must be kept")
	n.history.Add(history.Event{Kind: history.Planning})
	n.planning = true
	defer func() { n.planning = false }()
	if err := n.wait(ctx, 10*tick); err != nil {
		return err
	}
	if err := n.round(ctx, []fault{planned[n.schedule.IntN(len(planned))]}); err != nil {
		return err
	}
	if err := n.wait(ctx, time.Second); err != nil { // for readers to show what is committed
		return err
	}
	n.history.Add(history.Event{Kind: history.Planned})
	return nil
}
