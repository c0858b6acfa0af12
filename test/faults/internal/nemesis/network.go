package nemesis

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// The faults in this file drop or delay packets. Undoing any one that drops them ends every cut.

// isolate cuts one broker off from the other brokers. Clients still reach it.
func (n *Nemesis) isolate(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil {
		return "", nil, err
	}
	return brokers{b}.String(), n.cluster.Heal, n.cluster.Partition(b)
}

// unplug cuts one broker off from the other brokers and from the clients.
func (n *Nemesis) unplug(ctx context.Context) (string, func() error, error) {
	b, err := n.target(ctx)
	if err != nil {
		return "", nil, err
	}
	return brokers{b}.String(), n.cluster.Heal, n.cluster.Unplug(b)
}

// split divides the brokers into two sides that cannot reach each other.
func (n *Nemesis) split(context.Context) (string, func() error, error) {
	all := n.shuffled()
	side, rest := all[:len(all)/2], all[len(all)/2:]
	return fmt.Sprintf("%s from %s", side, rest), n.cluster.Heal, n.cluster.Partition(side...)
}

// cutLink cuts the link between two brokers, which both still reach all the others.
func (n *Nemesis) cutLink(context.Context) (string, func() error, error) {
	pair := n.shuffled()[:2]
	return pair.String(), n.cluster.Heal, n.cluster.Cut(pair[0], pair[1])
}

func (n *Nemesis) dropPackets(context.Context) (string, func() error, error) {
	return n.oneWay(n.cluster.DropPackets)
}

func (n *Nemesis) dropOutgoing(context.Context) (string, func() error, error) {
	return n.oneWay(n.cluster.DropOutgoing)
}

// oneWay cuts one direction between a broker and some or all of the others.
func (n *Nemesis) oneWay(drop func(from, to *harness.Broker) error) (string, func() error, error) {
	all := n.shuffled()
	from, to := all[:1], all[1:2+n.random.IntN(len(all)-1)]
	if n.random.IntN(2) == 0 {
		from, to = to, from
	}
	var errs []error
	for _, sender := range from {
		for _, receiver := range to {
			errs = append(errs, drop(sender, receiver))
		}
	}
	return fmt.Sprintf("%s to %s", from, to), n.cluster.Heal, errors.Join(errs...)
}

// delayLinks delays the packets between a broker and some or all of the others, up to beyond what a heartbeat may
// take.
func (n *Nemesis) delayLinks(context.Context) (string, func() error, error) {
	return n.slowLinks(harness.Slowness{Delay: n.spread(10*time.Millisecond, 1500*time.Millisecond)})
}

// narrowLinks limits the bandwidth, down to far less than replication needs.
func (n *Nemesis) narrowLinks(context.Context) (string, func() error, error) {
	return n.slowLinks(harness.Slowness{Delay: n.spread(time.Millisecond, 50*time.Millisecond), BytesPerSecond: 4096 << n.random.IntN(8)})
}

func (n *Nemesis) slowLinks(s harness.Slowness) (string, func() error, error) {
	all := n.shuffled()
	if n.random.IntN(3) == 0 {
		restore, err := n.cluster.SlowHost(s, all[0])
		return fmt.Sprintf("%s and all else, with %s", all[:1], s), restore, err
	}
	others := all[1 : 2+n.random.IntN(len(all)-1)]
	restore, err := n.cluster.SlowLinks(s, all[0], others...)
	return fmt.Sprintf("%s and %s, with %s", all[:1], others, s), restore, err
}
