package membership

import (
	"testing"

	"github.com/ikada-io/ikada/internal/enrolment"
	"github.com/ikada-io/ikada/internal/golden"
)

func TestTheMessagesShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"gossip": gossipMeta{}, "enrolment": enrolment.Enrolment{}, "introduction": introduction{}})
}
