package membership

import (
	"errors"
	"fmt"

	"github.com/ikada-io/ikada/internal/peer"
)

// ErrSuperseded is the failure of a node whose cluster has been recovered. The next Start sets its
// metadata aside and joins the recovered cluster.
var ErrSuperseded = errors.New("the cluster has been recovered")

// yieldTo ends this node's generation if another node is of a later one. It does so even with a
// quorum: brokers that went on serving would take writes that the recovered cluster never sees.
func (n *Node) yieldTo(other peer.Identity) {
	self := n.port.Self()
	if self.Cluster == "" || other.Cluster != self.Cluster || other.Generation.Number <= self.Generation.Number {
		return
	}
	n.yielding.Do(func() {
		addresses := n.book.Addresses()
		addresses[other.Node] = other.Address
		err := n.store.Succeed(other.Generation, addresses)
		if err == nil {
			err = fmt.Errorf("%w: %s is of %s", ErrSuperseded, other.Address, other.Generation)
		}
		n.fail(err)
	})
}
