package controller

import (
	"testing"

	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheMessagesShapesAreFrozen(t *testing.T) {
	shapes := map[string]any{
		"request": request{}, "reply": reply{}, "heartbeat": Heartbeat{}, "status": HeartbeatResponse{},
		"log-ends": logEndsRequest{}, "log-ends/reply": logEndsReply{}, "log-sizes/reply": logSizesReply{},
		"handovers": transferRequest{}, "handovers/reply": transferResponse{},
	}
	for name, op := range operations {
		shapes[name], shapes[name+"/reply"] = op.messages()
	}
	golden.Shapes(t, shapes)
}
