package membership

import (
	"testing"

	"github.com/ikada-io/ikada/broker/internal/metaprops"
	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheMessagesShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"gossip": gossipMeta{}, "enrolment": metaprops.Properties{}, "introduction": processInfo{}})
}
