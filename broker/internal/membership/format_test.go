package membership

import (
	"testing"

	"github.com/ikada-io/ikada/broker/internal/membership/conflict"
	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheMessagesShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"gossip": discovery.GossipMeta{}, "enrolment": metaprops.Properties{}, "introduction": conflict.ProcessInfo{}})
}
