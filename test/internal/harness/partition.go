package harness

import (
	"errors"
	"slices"
)

var errNoNetwork = errors.New("links can be cut only in a cluster with Options.Namespaces")

// Cut drops all packets between two brokers.
func (c *Cluster) Cut(a, b *Broker) error { return c.cut(bothWays(a.ID, b.ID)...) }

// DropPackets drops all packets from one broker to another. Datagrams still pass
// the other way, but TCP stalls in both directions, for want of acknowledgements.
func (c *Cluster) DropPackets(from, to *Broker) error { return c.cut(cut{from: from.ID, to: to.ID}) }

// DropOutgoing drops what one broker sends to another's listening ports, as a firewall would. Its old and new
// connections to that broker stall, while connections from that broker still work.
func (c *Cluster) DropOutgoing(from, to *Broker) error {
	return c.cut(cut{from: from.ID, to: to.ID, outgoingOnly: true})
}

// Partition cuts the given brokers off from the other brokers. Clients reach both sides.
func (c *Cluster) Partition(side ...*Broker) error { return c.cut(c.around(side)...) }

// Unplug cuts a broker off from the other brokers and from the clients, in one step.
func (c *Cluster) Unplug(b *Broker) error {
	return c.cut(append(c.around([]*Broker{b}), bothWays(b.ID, clientHost)...)...)
}

// Heal ends every cut.
func (c *Cluster) Heal() error {
	if c.network == nil {
		return errNoNetwork
	}
	return c.network.removeCuts()
}

// around returns the cuts that separate the given brokers from all the others.
func (c *Cluster) around(side []*Broker) []cut {
	var cuts []cut
	for _, outside := range c.Brokers() {
		if slices.Contains(side, outside) {
			continue
		}
		for _, inside := range side {
			cuts = append(cuts, bothWays(inside.ID, outside.ID)...)
		}
	}
	return cuts
}

func bothWays(a, b int32) []cut { return []cut{{from: a, to: b}, {from: b, to: a}} }

func (c *Cluster) cut(cuts ...cut) error {
	if c.network == nil {
		return errNoNetwork
	}
	return c.network.addCuts(cuts)
}
