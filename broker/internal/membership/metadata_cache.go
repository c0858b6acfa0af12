package membership

import (
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// MetadataCache is read-only access to the metadata as this node has applied it.
type MetadataCache struct{ log *raftfsm.Log }

// Image returns the latest metadata. It may be stale until the broker has registered.
func (c MetadataCache) Image() *metadata.Image { return c.log.Image() }

// Subscribe returns a subscription to the changes of the Image.
func (c MetadataCache) Subscribe() *raftfsm.Subscription { return c.log.Subscribe() }

// Changed returns a channel that is closed when the Image, the voters or the controller may next have changed.
func (c MetadataCache) Changed() <-chan struct{} { return c.log.Changed() }

// Term returns the Raft term, which rises with each election of a controller.
func (c MetadataCache) Term() uint64 { return c.log.Term() }

// ControllerID returns the broker ID of the Raft leader, or metadata.NoBroker.
func (c MetadataCache) ControllerID() int32 {
	if broker := c.Image().BrokerByNode(c.log.Leader()); broker != nil {
		return broker.ID
	}
	return metadata.NoBroker
}
