package client

import (
	"context"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// AwaitCluster is Run for a cluster that may still be starting. It tries to connect until patience has passed, and
// begins the work at most once.
func AwaitCluster(ctx context.Context, f *Flags, patience time.Duration, work func(context.Context, *Client) error) error {
	for began := time.Now(); ; {
		connected := false
		err := f.Run(ctx, func(ctx context.Context, c *Client) error {
			connected = true
			return work(ctx, c)
		})
		if connected || !IsUnreachable(err) || time.Since(began) > patience || !notify.Sleep(ctx, 2*retryPause, nil) {
			return err
		}
	}
}
