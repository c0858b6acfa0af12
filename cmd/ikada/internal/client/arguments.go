package client

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Choose reads the arguments [TOPIC] and a --partition flag. It gives nil if no topic is named.
func (c *Client) Choose(ctx context.Context, args []string, partitions []int32) (kadm.TopicsSet, error) {
	switch {
	case len(args) > 0:
		return c.PartitionSet(ctx, args[0], partitions...)
	case len(partitions) > 0:
		return nil, errors.New("--partition needs a topic")
	}
	return nil, nil
}

// BrokerNamed looks up the broker whose ID a user has typed.
func (c *Client) BrokerNamed(ctx context.Context, text string) (admin.Broker, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		return admin.Broker{}, operations.Invalid("%q is no broker ID; 'ikada broker list' shows them", text)
	}
	status, err := c.Ikada.Status(ctx)
	if err != nil {
		return admin.Broker{}, err
	}
	return operations.Registered(status, int32(id))
}
