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
func (n *Nemesis) plannedRound(ctx context.Context) (err error) {
	planned := slices.DeleteFunc(slices.Clone(n.faults), func(f fault) bool { return !f.planned })
	if len(planned) == 0 {
		return nil
	}
	if slices.ContainsFunc(n.faults, func(f fault) bool { return f.needs == slowLinks }) {
		var restore func() error
		if restore, err = n.delayUnevenly(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, restore()) }()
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

// delayUnevenly delays about half of the links between the brokers, by too little for any timeout. News of a change
// of leader can then overtake the old leader's last records.
func (n *Nemesis) delayUnevenly() (restore func() error, err error) {
	var restores []func() error
	restore = func() (err error) {
		for _, one := range restores {
			err = errors.Join(err, one())
		}
		return err
	}
	all := n.shuffled()
	for i, b := range all {
		for _, other := range all[i+1:] {
			if len(restores) > 0 && n.random.IntN(2) == 0 {
				continue
			}
			one, err := n.cluster.SlowLinks(harness.Slowness{Delay: 50 * time.Millisecond}, b, other)
			if err != nil {
				return nil, errors.Join(err, restore())
			}
			restores = append(restores, one)
		}
	}
	return restore, nil
}
