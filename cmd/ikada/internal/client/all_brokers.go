package client

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/notify"
)

// maxSilentDials is how often the Kafka client may dial a silent broker before a request to all brokers
// starts again.
const maxSilentDials = 3

var errBrokerSilent = errors.New("a broker does not answer")

// ListGroups lists the groups of all brokers.
func (c *Client) ListGroups(ctx context.Context) (kadm.ListedGroups, error) {
	return askAllBrokers(ctx, c, func(ctx context.Context) (kadm.ListedGroups, error) { return c.Admin.ListGroups(ctx) })
}

// ListTransactions lists the transactional IDs of all brokers that are in one of the states, or in any for nil.
func (c *Client) ListTransactions(ctx context.Context, states []string) (kadm.ListedTransactions, error) {
	return askAllBrokers(ctx, c, func(ctx context.Context) (kadm.ListedTransactions, error) {
		return c.Admin.ListTransactions(ctx, nil, states)
	})
}

// askAllBrokers repeats a request that is stuck on a silent broker. The Kafka client lists the brokers once
// and then keeps asking each, and its list may come from a broker that has not yet heard of a fencing.
func askAllBrokers[T any](ctx context.Context, c *Client, ask func(context.Context) (T, error)) (T, error) {
	for {
		attempt, cancel := context.WithCancelCause(ctx)
		watched, before := make(chan struct{}), c.dialer.silentDials.Load()
		go func() {
			defer close(watched)
			for notify.Sleep(attempt, retryPause, nil) {
				if c.dialer.silentDials.Load()-before >= maxSilentDials {
					cancel(errBrokerSilent)
				}
			}
		}()
		result, err := ask(attempt)
		cancel(nil)
		if <-watched; err == nil || !errors.Is(context.Cause(attempt), errBrokerSilent) {
			return result, err
		}
		c.AwaitFencing(ctx)
	}
}
