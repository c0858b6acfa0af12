package backup

import (
	"testing"

	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheShapesOfSnapshotsAndMessagesAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"envelope": envelope{}, "snapshot": snapshot{}, "request": PeerRequest{}, "reply": PeerReply{}, "cursor": cursor{}})
}
