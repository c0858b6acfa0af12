package api

import (
	"context"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/admin"
)

// diagnose reports on this broker's process. Only the cluster's administrators get more than the metrics.
func (h *adminHandler) diagnose(ctx context.Context, c *caller, query admin.DiagnosticsQuery) (admin.Diagnostics, error) {
	right := opAlter
	if query.Part == admin.DiagnosticsMetrics {
		right = opDescribe
	}
	if err := c.authorize(right, auth.Cluster); err != nil {
		return admin.Diagnostics{}, err
	}
	return h.diagnostics.Report(ctx, query.Part)
}
