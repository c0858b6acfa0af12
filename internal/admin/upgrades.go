package admin

import "context"

// Level is a cluster level. In a request, 0 is the highest that any broker supports.
type Level struct {
	Level int32 `json:"level"`
}

// RestartRisksRequest asks what would happen if a broker were stopped.
type RestartRisksRequest struct {
	Broker int32 `json:"broker"`
}

// Risks is the reply to a RestartRisksRequest. It is empty if clients would not notice the stop.
type Risks struct {
	Risks []Risk `json:"risks"`
}

// Risk is what clients would suffer while a broker is stopped.
type Risk struct {
	What string `json:"what"`
	// Lasting risks come from too few replicas or voters, so waiting does not help.
	Lasting bool `json:"lasting"`
}

// Finalize raises the cluster's level and returns it. 0 asks for the highest that any broker supports.
func (c *Client) Finalize(ctx context.Context, level int32) (int32, error) {
	inForce, err := call[Level](ctx, c, OpFinalize, Level{level})
	return inForce.Level, err
}

// RestartRisks is empty if the broker can be stopped unnoticed.
func (c *Client) RestartRisks(ctx context.Context, broker int32) ([]Risk, error) {
	found, err := call[Risks](ctx, c, OpRisks, RestartRisksRequest{broker})
	return found.Risks, err
}
