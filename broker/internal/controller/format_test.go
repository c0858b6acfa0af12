package controller

import (
	"testing"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/internal/testutil/golden"
)

func TestTheMessagesShapesAreFrozen(t *testing.T) {
	shapes := map[string]any{
		"request": client.Request{}, "reply": client.Response{}, "heartbeat": Heartbeat{}, "status": HeartbeatResponse{},
		"log-ends": logEndsRequest{}, "log-ends/reply": logEndsResponse{}, "log-sizes/reply": client.LogSizesResponse{},
		"handovers": transferRequest{}, "handovers/reply": transferResponse{},
	}
	for name, op := range client.Operations() {
		shapes[name], shapes[name+"/reply"] = op.Messages()
	}
	golden.Shapes(t, shapes)
}
