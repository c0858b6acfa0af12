package client

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/operations"
)

// SetCredentials stores passwords, each in a request of its own, since Kafka's protocol changes a user once in a request.
func SetCredentials(ctx context.Context, c *Client, credentials ...kadm.UpsertSCRAM) error {
	for _, credential := range credentials {
		results, err := c.Admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{credential})
		result := results[credential.User]
		if err = cmp.Or(err, operations.BrokerError(result.Err, result.ErrMessage)); err != nil {
			return fmt.Errorf("cannot set user %q: %w", credential.User, err)
		}
	}
	return nil
}
