package admin

import "context"

// OpDiagnostics asks a broker about its own process. Its request is a DiagnosticsQuery, and its reply a Diagnostics.
const OpDiagnostics Operation = "diagnostics"

// The parts of a broker's diagnostics.
const (
	// DiagnosticsMetrics is what /metrics serves, and needs the same right, Describe on the cluster.
	DiagnosticsMetrics = "metrics"
	// DiagnosticsGoroutines counts the goroutines by their stacks. It needs Alter on the cluster, as a profile does.
	DiagnosticsGoroutines = "goroutines"
	// DiagnosticsLog is the latest lines of the log, in JSON, without the audit trail's. They may name any topic,
	// group or user, so it needs Alter on the cluster.
	DiagnosticsLog = "log"
)

// DiagnosticsQuery names one part, so that a part which fails or is refused does not take the others with it.
type DiagnosticsQuery struct {
	Part string `json:"part"`
}

// Diagnostics is one part of a broker's diagnostics.
type Diagnostics struct {
	Text string `json:"text"`
	// Problem says why Text is incomplete, if it is.
	Problem string `json:"problem,omitempty"`
}

// Diagnostics returns one part of the diagnostics of the broker that answers. It needs no controller.
func (c *Client) Diagnostics(ctx context.Context, part string) (Diagnostics, error) {
	return call[Diagnostics](ctx, c, OpDiagnostics, DiagnosticsQuery{part})
}
