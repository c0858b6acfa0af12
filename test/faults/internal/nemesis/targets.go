package nemesis

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ikada-io/ikada/test/internal/harness"
)

type brokers []*harness.Broker

func (bs brokers) String() string {
	var ids []string
	for _, b := range bs {
		ids = append(ids, fmt.Sprint(b.ID))
	}
	return "broker " + strings.Join(ids, ", ")
}

// each runs an action for one broker after another.
func (bs brokers) each(action func(*harness.Broker) error) error {
	var errs []error
	for _, b := range bs {
		errs = append(errs, action(b))
	}
	return errors.Join(errs...)
}

// shuffled returns all brokers, the running ones first.
func (n *Nemesis) shuffled() brokers {
	var up, down brokers
	for _, i := range n.random.Perm(len(n.cluster.Brokers())) {
		if b := n.cluster.Brokers()[i]; n.down[b] {
			down = append(down, b)
		} else {
			up = append(up, b)
		}
	}
	return append(up, down...)
}

// target picks a running broker. It picks the controller more often than the others.
func (n *Nemesis) target(ctx context.Context) (*harness.Broker, error) {
	b := n.shuffled()[0]
	if n.random.IntN(3) == 0 {
		if controller := n.controller(ctx); controller != nil {
			b = controller
		}
	}
	if n.down[b] {
		return nil, errNotNow
	}
	return b, nil
}

// someBrokers picks one broker half of the time, and otherwise up to all of them. Any of them may be down.
func (n *Nemesis) someBrokers() brokers {
	all := brokers(n.cluster.Brokers())
	n.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	if n.random.IntN(2) == 0 {
		return all[:1]
	}
	return all[:1+n.random.IntN(len(all))]
}
