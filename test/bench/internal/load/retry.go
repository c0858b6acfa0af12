package load

import (
	"context"
	"time"
)

// Retry repeats an attempt every 10 ms until it succeeds or ctx ends, and then returns why it last failed.
func Retry(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(10 * time.Millisecond):
		}
	}
}
