package controller

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
)

// transferRetryPause is the pause between two attempts to complete a reassignment whose next leader
// has not caught up.
const transferRetryPause = 100 * time.Millisecond

// completeReassignments completes each reassignment as soon as its new replicas are in sync. It
// works from the metadata alone, so a new controller carries on where the last one stopped.
func (a *activeController) completeReassignments(ctx context.Context) error {
	subscription := a.Log.Subscribe()
	defer subscription.Close()
	for retry := false; ; {
		// A reassignment that waits for a leadership transfer is retried even if the metadata stays the same.
		wait, cancel := ctx, func() {}
		if retry {
			wait, cancel = context.WithTimeout(ctx, transferRetryPause)
		}
		image, delta, err := subscription.Next(wait)
		cancel()
		if err != nil && (!retry || ctx.Err() != nil) {
			return err
		}
		if retry {
			image, delta.All = a.Log.Image(), true
		}
		keys := decide.AffectedReassignments(image, delta)
		retry = len(keys) > 0 && !a.submitWithTransfers(ctx, "completing reassignments", func(d *decide.Draft) { decide.AdvanceReassignments(d, keys) })
	}
}
