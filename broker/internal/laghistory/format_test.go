package laghistory

import (
	"testing"

	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheMessagesShapesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"request": PeerRequest{}, "reply": PeerReply{}})
}
