package link

import (
	"testing"

	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheShapesOfMessagesAndCredentialsAreFrozen(t *testing.T) {
	golden.Shapes(t, map[string]any{"request": PeerRequest{}, "reply": PeerReply{}, "credentials": storedCredentials{}})
}
