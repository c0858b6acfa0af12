package settings

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/operations/settings"
)

// checkDeadLetterTopic says why the brokers would not write to a group's dead-letter topic. It passes over
// the settings that the user may not read.
func checkDeadLetterTopic(ctx context.Context, c *client.Client, name string) error {
	if name == "" {
		return nil
	}
	unusable := func(format string, args ...any) error {
		return fmt.Errorf("the dead-letter topic %q cannot be used, so rejected records will hold up their partitions: %s", name, fmt.Sprintf(format, args...))
	}
	brokers, _ := settings.Cluster(c.Cluster).Read(ctx)
	if prefix := brokers.Value(config.DeadLetterPrefixKey); !strings.HasPrefix(name, prefix) {
		return unusable("its name must start with %q (%s)", prefix, config.DeadLetterPrefixKey)
	}
	topic, err := settings.Topic(c.Cluster, name).Read(ctx)
	if errors.Is(err, kerr.UnknownTopicOrPartition) && brokers.Value(config.DeadLetterAutoCreateKey) != "true" {
		return unusable("it does not exist; run 'ikada topic create %s --config %s=true'", name, config.DeadLetterQueueKey)
	}
	if err == nil && topic.Value(config.DeadLetterQueueKey) != "true" {
		return unusable("it is not enabled for that; run 'ikada topic config %s %s=true'", name, config.DeadLetterQueueKey)
	}
	return nil
}
